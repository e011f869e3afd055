// A dot by mma.sync: each warp reads fragments of the factors from shared memory and multiplies them.
#include "lower/gpu/gpu.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

/// Reads one step of a factor: 8 or 16 of its rows (for b, columns) by 32 bytes of depth. That makes 2 or 4
/// matrices of 8 by 16 bytes, of each of which a lane gets one word.
class FragmentReader {
 public:
  FragmentReader(Lowering& l, Id dot, int side)
      : l_(l),
        stage_(l.program[dot].operands[side]),
        side_(side),
        bytes_(size_of(l.program[stage_].type.dtype)),
        transposed_(l.plan[stage_].arrangement.inner_axis == side) {}

  /// Whether a thread's rows or columns from two matrices alternate.
  [[nodiscard]] bool interleaves() const { return transposed_ && bytes_ == 1; }

  void read(kir::Buffer words, Expr first_word, Expr across, Expr step, int matrices) const {
    const Expr depth = step * (step_bytes / bytes_);
    if (interleaves()) {
      read_byte_pairs(words, first_word, across, depth);
    } else if (transposed_ && bytes_ == 4) {
      read_words(words, first_word, across, depth, matrices);
    } else {
      const Expr matrix = thread_digit(l_.b, {.size = matrices, .stride = 8});
      const Expr row = thread_digit(l_.b, {.size = 8, .stride = 1});
      const Expr zero = l_.b.index(0);
      const Expr at = index(across + half_across(matrix) * 8 + (transposed_ ? zero : row),
                            depth + half_deep(matrix) * (chunk_bytes / bytes_) + (transposed_ ? row : zero));
      const Expr to = l_.b.address(words, first_word);
      ptx::load_matrices(to, l_.b.address(l_.slots[stage_].buffer, at), matrices, transposed_);
    }
  }

 private:
  // The instruction takes a's matrices down and then along the depth, and b's the other way round.
  template <typename Integer>
  [[nodiscard]] Integer half_across(Integer matrix) const {
    return side_ == 0 ? matrix % 2 : matrix / 2;
  }
  template <typename Integer>
  [[nodiscard]] Integer half_deep(Integer matrix) const {
    return side_ == 0 ? matrix / 2 : matrix % 2;
  }

  [[nodiscard]] Expr index(Expr across, Expr depth) const {
    return l_.plan[stage_].arrangement.index(l_.program[stage_].type,
                                             {side_ == 0 ? across : depth, side_ == 0 ? depth : across});
  }

  void read_words(kir::Buffer words, Expr first_word, Expr across, Expr depth, int matrices) const {
    const Expr quad = thread_digit(l_.b, {.size = 8, .stride = 4});
    const Expr lane = thread_digit(l_.b, {.size = 4, .stride = 1});
    for (int matrix = 0; matrix < matrices; ++matrix) {
      const Expr at = index(across + quad + half_across(matrix) * 8, depth + lane + half_deep(matrix) * 4);
      l_.b.store(words, first_word + matrix, l_.b.bit_cast(l_.b.load(l_.slots[stage_].buffer, at), u32));
    }
  }

  /// ldmatrix transposes pairs of bytes, so a word has two depths of two neighbours, and two words make four
  /// depths of each. The upper lanes of a quad take their two words the other way round, so that a matrix's
  /// rows lie in different banks.
  void read_byte_pairs(kir::Buffer words, Expr first_word, Expr across, Expr depth) const {
    const auto digit = [&](int size, int stride) {
      return thread_digit(l_.b, {.size = size, .stride = stride});
    };
    const Expr upper = digit(2, 4);
    const Expr row = digit(2, 16) * 16 + digit(4, 2) * 4 + (digit(2, 8) ^ upper) * 2 + digit(2, 1);
    const kir::Buffer pairs = l_.b.local_array("pairs", u32, 4);
    const Expr to = l_.b.address(pairs, l_.b.index(0));
    ptx::load_matrices(to, l_.b.address(l_.slots[stage_].buffer, index(across, depth + row)), 4, true);
    const Expr even = select(eq(digit(2, 2), 0), l_.b.constant(u32, 0x6420), 0x2064);
    for (int matrix = 0; matrix < 4; ++matrix) {
      const Expr low = l_.b.load(pairs, l_.b.index(2 * half_deep(matrix)));
      const Expr high = l_.b.load(pairs, l_.b.index(2 * half_deep(matrix) + 1));
      l_.b.store(words, first_word + matrix,
                 ptx::permute_bytes(low, high, even + 0x1111 * half_across(matrix)));
    }
  }

  Lowering& l_;
  Id stage_;
  int side_;
  int bytes_;
  bool transposed_;
};

}  // namespace

void lower_mma_dot(const Dot& dot) {
  Lowering& l = dot.l;
  const DotPlan& plan = l.plan[dot.id].dot;
  const Id a = l.program[dot.id].operands[0];
  const FragmentReader a_reader(l, dot.id, 0);
  const FragmentReader b_reader(l, dot.id, 1);
  const bool a_in_registers = l.plan[a].feed == Feed::fragments;
  const int steps = l.program[a].type.shape[1] * size_of(plan.instruction->a) / step_bytes;
  const int strips = dot.result.shape[0] / 2;
  const int columns = dot.result.shape[1];
  const Expr first_row = thread_digit(l.b, {.size = plan.rows, .stride = warp_size}) * warp_rows;
  const Expr first_column =
      thread_digit(l.b, {.size = plan.columns, .stride = warp_size * plan.rows}) * (4 * columns);

  unrolled(l, "step", steps, [&](Expr step) {
    const kir::Buffer a_words =
        a_in_registers ? l.slots[a].buffer : l.b.local_array("a_words", u32, 4 * strips);
    if (!a_in_registers) {
      unrolled(l, "strip", strips, [&](Expr strip) {
        a_reader.read(a_words, strip * 4, first_row + strip * (warp_rows * plan.rows), step, 4);
      });
    }
    // `column` counts a thread's own, of which it has two in each instruction.
    const auto multiply = [&](Expr column, int instructions) {
      const kir::Buffer b_words = l.b.local_array("b_words", u32, 2 * instructions);
      b_reader.read(b_words, l.b.index(0), first_column + column * 4, step, 2 * instructions);
      const int gap = b_reader.interleaves() ? 2 : 1;
      unrolled(l, "strip", strips, [&](Expr strip) {
        for (int i = 0; i < instructions; ++i) {
          const Expr sum = strip * (2 * columns) + column + i * 2 / gap;
          const std::array operands{l.b.address(dot.result.array, sum),
                                    l.b.address(dot.result.array, sum + columns),
                                    l.b.address(a_words, (a_in_registers ? strip * steps + step : strip) * 4),
                                    l.b.address(b_words, l.b.index(2 * i))};
          ptx::mma(*plan.instruction, operands[0], operands[1], gap, operands[2], operands[3]);
        }
      });
    };
    unrolled(l, "block", columns / 4, [&](Expr block) { multiply(block * 4, 2); });
    if (columns % 4 != 0) multiply(l.b.index(columns - 2), 1);
  });
}

}  // namespace ckw::lower
