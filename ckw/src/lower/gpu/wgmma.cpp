// A dot by wgmma: each warpgroup multiplies strips of 64 rows, straight from shared memory.
#include "lower/gpu/gpu.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

constexpr int strip_rows = 4 * warp_rows;

/// A factor in shared memory.
class Described {
 public:
  /// From row (for b, column) `first` on.
  Described(Lowering& l, Id dot, int side, Expr first)
      : l_(l),
        stage_(l.program[dot].operands[side]),
        side_(side),
        bytes_(size_of(l.program[stage_].type.dtype)) {
    const Arrangement& arrangement = l.plan[stage_].arrangement;
    const int panel_bytes = l.program[stage_].type.shape[1 - arrangement.inner_axis] * arrangement.swizzle;
    const Expr start = l.b.address(l.slots[stage_].buffer, offset(first, l.b.index(0)));
    // Along the depth, one instruction stays within a panel.
    descriptor_ = l.b.suggest_name(
        ptx::matrix_descriptor(start, arrangement.swizzle, transposed() ? panel_bytes : chunk_bytes),
        side == 0 ? "a_matrix" : "b_matrix");
  }

  [[nodiscard]] bool transposed() const { return l_.plan[stage_].arrangement.inner_axis == side_; }
  [[nodiscard]] Expr at(Expr across, Expr step) const {
    return descriptor_ + l_.b.cast(offset(across, step * (step_bytes / bytes_)) * bytes_ / chunk_bytes, u64);
  }

 private:
  /// The hardware applies the swizzle to the address that results.
  [[nodiscard]] Expr offset(Expr across, Expr depth) const {
    Arrangement unswizzled = l_.plan[stage_].arrangement;
    unswizzled.swizzle = 0;
    return unswizzled.index(l_.program[stage_].type,
                            {side_ == 0 ? across : depth, side_ == 0 ? depth : across});
  }

  Lowering& l_;
  Id stage_;
  int side_;
  int bytes_;
  Expr descriptor_;
};

/// The compiler does not know that a wgmma goes on using its registers until the wait.
void pin(Lowering& l, kir::Buffer array, DType dtype, int size) {
  unrolled(l, "e", size, [&](Expr element) { ptx::pin(l.b.address(array, element), dtype); });
}

}  // namespace

void lower_wgmma_dot(const Dot& dot) {
  Lowering& l = dot.l;
  const MatrixInstruction& instruction = *l.plan[dot.id].dot.instruction;
  const Id a = l.program[dot.id].operands[0];
  const int steps = l.program[a].type.shape[1] * size_of(instruction.a) / step_bytes;
  const int strips = dot.result.shape[0] / 2;
  const int warpgroups = l.plan.threads / warpgroup_size;
  const Id last_overlapped = overlapped_dot(l, l.program.parent(dot.id));
  const bool overlapped = last_overlapped != none;

  std::optional<Described> a_matrix;
  if (l.plan[a].feed != Feed::fragments) a_matrix.emplace(l, dot.id, 0, l.warpgroup * strip_rows);
  const Described b_matrix(l, dot.id, 1, l.b.index(0));
  const ptx::WgmmaForm form{.columns = dot.type.shape[1],
                            .a_in_registers = !a_matrix,
                            .a_transposed = a_matrix && a_matrix->transposed(),
                            .b_transposed = b_matrix.transposed()};

  if (!overlapped && !dot.uniform_addend) pin(l, dot.result.array, dot.type.dtype, dot.result.size());
  if (!a_matrix) pin(l, l.slots[a].buffer, u32, 4 * steps * strips);
  ptx::wgmma_fence(l.b);
  unrolled(l, "step", steps, [&](Expr step) {
    unrolled(l, "strip", strips, [&](Expr strip) {
      const Expr sums = l.b.address(dot.result.array, strip * (2 * dot.result.shape[1]));
      const Expr left = a_matrix ? a_matrix->at(strip * (strip_rows * warpgroups), step)
                                 : l.b.address(l.slots[a].buffer, (strip * steps + step) * 4);
      const Expr right = b_matrix.at(l.b.index(0), step);
      ptx::wgmma(instruction, form, sums, left, right,
                 dot.uniform_addend ? step > 0 : l.b.constant(boolean, true));
    });
  });
  if (overlapped && dot.id != last_overlapped) return;
  ptx::wgmma_commit(l.b);
  ptx::wgmma_wait(l.b, overlapped ? 1 : 0);
  if (!overlapped) pin(l, dot.result.array, dot.type.dtype, dot.result.size());
}

void overlap_wgmmas(Lowering& l, Id dot, const kir::Builder::Body& loop) {
  const auto pin_sums = [&] {
    for (const Id id : l.program.blocks[l.program[dot].block].ops) {
      if (l.program[id].kind != Kind::dot) continue;
      const Piece sums = l.slots[l.plan[id].partner].piece;
      pin(l, sums.array, l.program[id].type.dtype, sums.size());
    }
  };
  pin_sums();
  loop();
  ptx::wgmma_wait(l.b, 0);
  pin_sums();
}

}  // namespace ckw::lower
