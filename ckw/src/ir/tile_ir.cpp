#include "ir/tile_ir.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace ckw::tir {

std::int64_t Type::elements() const {
  return std::accumulate(shape.begin(), shape.begin() + rank, std::int64_t{1}, std::multiplies());
}

bool Type::bounded() const {
  return std::ranges::any_of(bounds, [](Id bound) { return bound != none; });
}

std::string to_string(const Type& type) {
  return fmt::format("{}{}[{}]", type.scope == Scope::thread ? "thread " : "", to_string(type.dtype),
                     fmt::join(type.shape.begin(), type.shape.begin() + type.rank, ", "));
}

AccessOperands::AccessOperands(const Program& program, const Op& op) {
  const std::size_t rank = program.tensor_of(op).parameter.spec.dims.size();
  coordinates = std::span(op.operands).first(rank);
  mask = op.operands[rank];
  value = op.operands[rank + 1];
  if (op.kind == Kind::atomic) expected = op.operands[rank + 2];
}

PerAxis<int> operand_axes(const Program& program, const Op& op, int slot) {
  const Type& operand = program[op.operands[slot]].type;
  PerAxis<int> axes{-1, -1, -1, -1};
  if (op.kind == Kind::axes) {
    for (int axis = 0; axis < op.type.rank; ++axis) {
      const int source = op.get<PerAxis<int>>()[axis];
      if (source >= 0) axes[source] = axis;
    }
  } else {
    std::iota(axes.begin(), axes.begin() + operand.rank, op.type.rank - operand.rank);
  }
  for (int axis = 0; axis < operand.rank; ++axis) {
    if (operand.shape[axis] == 1) axes[axis] = -1;
  }
  return axes;
}

std::pair<Id, int> under_axes(const Program& program, Id id) {
  const Op& op = program[id];
  if (op.kind != Kind::axes) return {id, op.type.rank - 1};
  const auto [source, axis] = under_axes(program, op.operands[0]);
  return {source, axis < 0 ? -1 : operand_axes(program, op, 0)[axis]};
}

}  // namespace ckw::tir
