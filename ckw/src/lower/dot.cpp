// Sets up a dot's accumulators, and computes it by multiply-adds where nothing faster applies.
#include "lower/dot.h"

#include <numeric>

#include "lower/access_patterns.h"
#include "lower/arithmetic.h"
#include "lower/epilogue.h"
#include "lower/gpu/gpu.h"

namespace ckw::lower {
namespace {

constexpr int fma_unroll = 8;
/// Factors in registers need every step unrolled, which is worth it up to this many multiply-adds.
constexpr std::int64_t most_unrolled_products = 8192;

/// In each step along the depth, a thread reads a column of a and a row of b for the results that it holds.
void lower_fma_dot(const Dot& dot) {
  Lowering& l = dot.l;
  const TileLayout& layout = l.plan[dot.id].layout;
  const int depth = l.program[l.program[dot.id].operands[0]].type.shape[1];
  const bool staged = l.program[l.program[dot.id].operands[0]].kind == Kind::stage;
  const std::int64_t products = std::int64_t{depth} * layout[0].registers() * layout[1].registers();
  const int unroll =
      staged ? (depth > fma_unroll ? fma_unroll : -1) : (products > most_unrolled_products ? 1 : -1);
  // Stages hold zeros where elements are missing. Registers must be indexed by constants, so they are tested.
  l.b.for_("step", l.b.index(0), l.b.index(depth), l.b.index(1), unroll, [&](Expr step) {
    l.b.if_(staged ? l.b.constant(boolean, true) : step < dot.depth, [&] {
      std::array<Piece, 2> lines;
      for (const int side : {0, 1}) {
        Nest line{.type = {.dtype = dot.type.dtype, .rank = 1}, .lane_axis = 0};
        line.type.shape[0] = dot.type.shape[side];
        line.layout[0] = layout[side];
        if (staged)
          line.lanes = std::gcd(layout[side].run(), widest_lanes(l.program.target, size_of(dot.type.dtype)));
        lines[side] = declare_piece(l, side == 0 ? "a_column" : "b_row", line.type, line.layout);
        for_each(l, line, [&](const Point& position) {
          const Expr along = position.coordinates[0];
          write_piece(l, lines[side], position.registers,
                      side == 0 ? dot.factor(0, along, step) : dot.factor(1, step, along));
        });
      }
      for_each(l, {.type = dot.type, .layout = layout, .guarded = false}, [&](const Point& position) {
        const Expr a = read_piece(l, lines[0], {position.registers[0]});
        const Expr b = read_piece(l, lines[1], {position.registers[1]});
        write_piece(l, dot.result, position.registers,
                    dot.multiply_add(a, b, read_piece(l, dot.result, position.registers)));
      });
    });
  });
}

}  // namespace

Expr Dot::factor(int side, Expr row, Expr column) const {
  return convert(l.b, evaluate(l, l.program[id].operands[side], position_at(l, {row, column})), type.dtype);
}

Expr Dot::multiply_add(Expr a, Expr b, Expr sum) const {
  if (is_float(type.dtype)) return arithmetic(l.b, Opcode::fma, std::array{a, b, sum});
  return arithmetic(l.b, Opcode::add, std::array{arithmetic(l.b, Opcode::mul, std::array{a, b}), sum});
}

void lower_dot(Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  const OpPlan& planned = l.plan[id];
  const Id addend = op.operands[2];
  const Id variable = planned.partner;
  const DotMethod method = planned.dot.method;
  const bool starts_itself = l.plan.rolled ? l.program[addend].type.single()
                                           : method == DotMethod::wgmma && is_zero(l.program, addend);
  Dot dot{.l = l,
          .id = id,
          .type = op.type,
          .result = variable != none ? l.slots[variable].piece
                                     : declare_piece(l, name_of(l, id), op.type, planned.layout),
          .uniform_addend = starts_itself ? scalar(l, addend) : Expr(),
          .depth = op.operands[3] == none ? l.b.index(l.program[op.operands[0]].type.shape[1])
                                          : scalar(l, op.operands[3])};
  l.slots[id].piece = dot.result;

  if (!adds_in_place(l.program, l.plan, id) && !dot.uniform_addend && !reads_addend_itself(l, id)) {
    for_each(l, nest_of(l, id), [&](const Point& position) {
      write_piece(l, dot.result, position.registers, evaluate_operand(l, id, 2, position));
    });
  }
  // A lone FMA dot does better with a second group beside it than with more registers.
  if (planned.dot.instruction != nullptr || !l.kernel.report.dots.empty()) l.b.prefer_registers();
  constexpr std::array names{"cpu", "cpu", "fma", "mma", "wgmma"};
  l.kernel.report.dots.emplace_back(names[static_cast<std::size_t>(method)]);
  switch (method) {
    case DotMethod::fma: lower_fma_dot(dot); break;
    case DotMethod::mma: lower_mma_dot(dot); break;
    case DotMethod::wgmma: lower_wgmma_dot(dot); break;
    default: lower_cpu_dot(dot);
  }
}

}  // namespace ckw::lower
