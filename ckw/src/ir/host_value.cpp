#include "ir/host_value.h"

#include <limits>
#include <vector>

namespace ckw {

using HostOp = HostExpr::Op;

HostExpr blocks_in(const HostExpr& extent, std::int64_t size) {
  return (HostExpr::binary(HostOp::max, extent, HostExpr::constant(0)) + HostExpr::constant(size - 1)) /
         HostExpr::constant(size);
}

namespace tir {
namespace {

/// Shared subexpressions are spelled out again on the host, so a search gives up past these sizes.
constexpr int most_ops = 48;
constexpr std::size_t most_steps = 4096;

HostExpr less(const HostExpr& a, const HostExpr& b) { return HostExpr::binary(HostOp::less, a, b); }
HostExpr negation(const HostExpr& a) { return HostExpr::binary(HostOp::equal, a, HostExpr::constant(0)); }

std::optional<HostExpr> on_host(Opcode opcode, const std::vector<HostExpr>& x) {
  const HostExpr zero = HostExpr::constant(0);
  const auto direct = [&](HostOp op) { return HostExpr::binary(op, x[0], x[1]); };
  const auto floor_quotient = [&] { return x[0] / x[1] - less(x[0] % x[1] * x[1], zero); };
  switch (opcode) {
    case Opcode::add: return direct(HostOp::add);
    case Opcode::sub: return direct(HostOp::sub);
    case Opcode::mul: return direct(HostOp::mul);
    case Opcode::div: return direct(HostOp::div);
    case Opcode::rem: return direct(HostOp::mod);
    case Opcode::min: return direct(HostOp::min);
    case Opcode::max: return direct(HostOp::max);
    case Opcode::neg: return zero - x[0];
    case Opcode::floor_div: return floor_quotient();
    case Opcode::floor_mod: return x[0] % x[1] + less(x[0] % x[1] * x[1], zero) * x[1];
    case Opcode::ceil_div: return x[0] / x[1] + less(zero, x[0] % x[1] * x[1]);
    case Opcode::eq: return direct(HostOp::equal);
    case Opcode::ne: return negation(direct(HostOp::equal));
    case Opcode::lt: return less(x[0], x[1]);
    case Opcode::le: return direct(HostOp::less_equal);
    case Opcode::gt: return less(x[1], x[0]);
    case Opcode::ge: return negation(less(x[0], x[1]));
    case Opcode::select: return x[0] * x[1] + negation(x[0]) * x[2];
    default: return std::nullopt;
  }
}

std::optional<HostExpr> logical_on_host(Opcode opcode, const std::vector<HostExpr>& x) {
  switch (opcode) {
    case Opcode::bit_and: return HostExpr::binary(HostOp::both, x[0], x[1]);
    case Opcode::bit_or: return HostExpr::binary(HostOp::either, x[0], x[1]);
    case Opcode::bit_not: return negation(x[0]);
    default: return on_host(opcode, x);
  }
}

/// The host computes in 64 bits, and does not follow the types that are meant to wrap.
bool is_wide_signed(DType type) { return is_signed(type) && (size_of(type) == 4 || size_of(type) == 8); }

HostExpr within_32_bits(const Op& op, const HostExpr& value) {
  const HostExpr lowest = HostExpr::constant(std::numeric_limits<std::int32_t>::min());
  const HostExpr highest = HostExpr::constant(std::numeric_limits<std::int32_t>::max());
  if (op.kind == Kind::cast && op.get<CastOptions>().saturate)
    return HostExpr::binary(HostOp::min, HostExpr::binary(HostOp::max, value, lowest), highest);
  const HostExpr period = HostExpr::constant(std::int64_t{1} << 32);
  return (value % period + (period - lowest)) % period + lowest;
}

std::optional<HostExpr> search(const Program& program, Id id, int& budget);

/// Before it wraps.
std::optional<HostExpr> exact_value(const Program& program, Id id, int& budget) {
  const Op& op = program[id];
  const DType type = op.type.dtype;
  if (--budget < 0 || op.type.rank != 0 || is_float(type)) return std::nullopt;
  switch (op.kind) {
    case Kind::constant:
      if (!op.get<Number>().fits(i64)) return std::nullopt;
      return HostExpr::constant(static_cast<std::int64_t>(op.get<Number>().to_bits(i64)));
    case Kind::argument: {
      const Declaration& scalar = program.declarations[op.get<int>()];
      return scalar.pinned ? HostExpr::constant(*scalar.pinned)
                           : HostExpr::leaf(HostOp::scalar, scalar.position);
    }
    case Kind::component: {
      HostExpr value = host_value(program, op.get<Component>());
      if (program.declarations[op.get<Component>().tensor].indirect && !value.as_constant())
        return std::nullopt;
      return value;
    }
    case Kind::cast: return is_wide_signed(type) ? search(program, op.operands[0], budget) : std::nullopt;
    case Kind::map: break;
    default: return std::nullopt;
  }
  if (type != boolean && !is_wide_signed(type)) return std::nullopt;
  std::vector<HostExpr> operands;
  for (const Id operand : op.operands) {
    std::optional<HostExpr> value = search(program, operand, budget);
    if (!value || value->steps.size() > most_steps) return std::nullopt;
    operands.push_back(std::move(*value));
  }
  return type == boolean ? logical_on_host(op.get<Opcode>(), operands) : on_host(op.get<Opcode>(), operands);
}

std::optional<HostExpr> search(const Program& program, Id id, int& budget) {
  const Op& op = program[id];
  const std::optional<HostExpr> value = exact_value(program, id, budget);
  return value && may_wrap(program, op) ? within_32_bits(op, *value) : value;
}

}  // namespace

bool may_wrap(const Program& program, const Op& op) {
  if (op.type.dtype != i32 || (op.kind != Kind::cast && op.kind != Kind::map)) return false;
  if (op.kind == Kind::cast) {
    const DType from = program[op.operands[0]].type.dtype;
    return from == idx || from == u32 || size_of(from) > 4;
  }
  const Opcode opcode = op.get<Opcode>();
  const bool divides = opcode == Opcode::div || opcode == Opcode::floor_div || opcode == Opcode::ceil_div;
  if (divides) {
    const Op& divisor = program[op.operands[1]];
    return divisor.kind != Kind::constant || divisor.get<Number>().real() == -1;
  }
  return opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::mul || opcode == Opcode::neg;
}

HostExpr host_value(const Program& program, const Component& component) {
  const Declaration& tensor = program.declarations[component.tensor];
  const TensorSpec& spec = tensor.parameter.spec;
  const auto value_of = [&](const Extent& extent, HostOp op, int axis) {
    return extent.value ? HostExpr::constant(*extent.value) : HostExpr::leaf(op, tensor.position, axis);
  };
  const auto product = [&](HostExpr result, int first, int last) {
    for (int axis = first; axis <= last; ++axis) {
      result = std::move(result) * value_of(spec.dims[axis], HostOp::dim, axis);
    }
    return result;
  };
  if (component.of == Component::Of::offset) return value_of(spec.offset, HostOp::offset, 0);
  if (component.of == Component::Of::dim_product) {
    return product(HostExpr::constant(1), component.first, component.last);
  }
  if (!spec.strides.empty()) return value_of(spec.strides[component.first], HostOp::stride, component.first);
  return product(HostExpr::constant(size_of(spec.dtype)), component.first + 1, spec.rank() - 1);
}

std::optional<HostExpr> host_value(const Program& program, Id id) {
  int budget = most_ops;
  return search(program, id, budget);
}

std::optional<std::int64_t> constant_value(const Program& program, Id id) {
  const std::optional<HostExpr> value = host_value(program, id);
  return value ? value->as_constant() : std::nullopt;
}

}  // namespace tir
}  // namespace ckw
