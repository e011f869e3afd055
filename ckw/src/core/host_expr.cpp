#include "ckw/host_expr.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/dense.h"
#include "core/fail.h"

namespace ckw {
namespace {

using Op = HostExpr::Op;

constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t greatest = std::numeric_limits<std::int64_t>::max();

bool is_leaf(Op op) { return op < Op::add; }

std::int64_t limit(bool negative) { return negative ? least : greatest; }

std::int64_t divide(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  return a == least && b == -1 ? greatest : a / b;
}

std::int64_t apply(Op op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  switch (op) {
    case Op::add: return __builtin_add_overflow(a, b, &result) ? limit(a < 0) : result;
    case Op::sub: return __builtin_sub_overflow(a, b, &result) ? limit(a < 0) : result;
    case Op::mul: return __builtin_mul_overflow(a, b, &result) ? limit((a < 0) != (b < 0)) : result;
    case Op::div: return divide(a, b);
    case Op::mod: return b == 0 || b == -1 ? 0 : a % b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::equal: return static_cast<std::int64_t>(a == b);
    case Op::less: return static_cast<std::int64_t>(a < b);
    case Op::less_equal: return static_cast<std::int64_t>(a <= b);
    case Op::both: return static_cast<std::int64_t>(a != 0 && b != 0);
    case Op::either: return static_cast<std::int64_t>(a != 0 || b != 0);
    default: fail(ErrorKind::internal, Where::current(), "a host expression applies a leaf to operands");
  }
}

std::int64_t saturate(const Number& number) {
  if (number.fits(i64)) return static_cast<std::int64_t>(number.to_bits(i64));
  return limit(number.real() < 0);
}

std::int64_t read(const HostExpr::Step& step, std::span<const Binding> bindings, int compute_units) {
  if (step.op == Op::constant) return step.value;
  if (step.op == Op::compute_units) return compute_units;

  ensure(static_cast<std::size_t>(step.parameter) < bindings.size(), "a host expression names no parameter");
  const Binding& binding = bindings[step.parameter];
  if (step.op == Op::scalar) return saturate(binding.scalar);
  if (step.op == Op::address) return static_cast<std::int64_t>(binding.address);

  ensure(binding.tensor != nullptr, "a host expression takes a scalar for a tensor");
  const TensorDesc& tensor = *binding.tensor;
  if (step.op == Op::offset) return tensor.offset();
  if (step.op == Op::elements) return tensor.elements();
  if (step.op == Op::dense) return static_cast<std::int64_t>(is_dense(tensor));
  ensure(0 <= step.value && step.value < tensor.rank(), "a host expression names no axis");
  return (step.op == Op::dim ? tensor.dims() : tensor.strides())[step.value];
}

}  // namespace

HostExpr HostExpr::constant(std::int64_t value) { return {{{.op = Op::constant, .value = value}}}; }

HostExpr HostExpr::leaf(Op op, int parameter, int axis) {
  ensure(is_leaf(op), "HostExpr::leaf needs a leaf");
  return {{{.op = op, .parameter = parameter, .value = axis}}};
}

HostExpr HostExpr::binary(Op op, HostExpr lhs, const HostExpr& rhs) {
  ensure(!is_leaf(op), "HostExpr::binary needs an operator");
  const std::optional<std::int64_t> a = lhs.as_constant();
  const std::optional<std::int64_t> b = rhs.as_constant();
  if (a && b) return constant(apply(op, *a, *b));
  if (b == 0 && (op == Op::add || op == Op::sub)) return lhs;
  if (b == 1 && (op == Op::mul || op == Op::div)) return lhs;
  if ((a == 0 && op == Op::add) || (a == 1 && op == Op::mul)) return rhs;

  lhs.steps.insert(lhs.steps.end(), rhs.steps.begin(), rhs.steps.end());
  lhs.steps.push_back({.op = op});
  return lhs;
}

std::optional<std::int64_t> HostExpr::as_constant() const {
  if (steps.size() != 1 || steps[0].op != Op::constant) return std::nullopt;
  return steps[0].value;
}

std::int64_t HostExpr::evaluate(std::span<const Binding> bindings, int compute_units) const {
  std::array<std::int64_t, max_depth>
      stack;  // Every launch runs this: each slot is written before it is read.
  int depth = 0;
  for (const Step& step : steps) {
    if (is_leaf(step.op)) {
      ensure(depth < max_depth, "a host expression is nested too deeply");
      stack[depth++] = read(step, bindings, compute_units);
    } else {
      ensure(depth >= 2, "a host expression lacks an operand");
      --depth;
      stack[depth - 1] = apply(step.op, stack[depth - 1], stack[depth]);
    }
  }
  ensure(depth == 1, "a host expression does not give one value");
  return stack[0];
}

}  // namespace ckw
