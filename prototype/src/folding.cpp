// Elementwise arithmetic on known elements.
#include <algorithm>
#include <cmath>
#include <map>

#include "operand.h"

namespace ckw::onnx {
namespace {

using Reals = std::vector<double>;

Dim is_equal(const Dim& a, const Dim& b) { return 1 - is_less(a, b) - is_less(b, a); }

Dim remainder(const Dim& a, const Dim& b) { return b == 0 ? Dim(0) : a - a / b * b; }

struct Rule {
  Dim (*on_integers)(const Dims&) = nullptr;
  double (*on_reals)(const Reals&) = nullptr;
  bool gives_boolean = false;
};

const std::map<std::string_view, Rule>& rules() {
  static const std::map<std::string_view, Rule> table = {
      {"add", {[](const Dims& x) { return x[0] + x[1]; }, [](const Reals& x) { return x[0] + x[1]; }}},
      {"sub", {[](const Dims& x) { return x[0] - x[1]; }, [](const Reals& x) { return x[0] - x[1]; }}},
      {"mul", {[](const Dims& x) { return x[0] * x[1]; }, [](const Reals& x) { return x[0] * x[1]; }}},
      {"div", {[](const Dims& x) { return x[0] / x[1]; }, [](const Reals& x) { return x[0] / x[1]; }}},
      {"neg", {[](const Dims& x) { return 0 - x[0]; }, [](const Reals& x) { return -x[0]; }}},
      {"abs", {[](const Dims& x) { return max(x[0], 0 - x[0]); }}},
      {"rem", {[](const Dims& x) { return remainder(x[0], x[1]); }}},
      {"floor_mod", {[](const Dims& x) { return remainder(remainder(x[0], x[1]) + x[1], x[1]); }}},
      {"min", {[](const Dims& x) { return min(x[0], x[1]); }}},
      {"max", {[](const Dims& x) { return max(x[0], x[1]); }}},
      {"not", {[](const Dims& x) { return 1 - x[0]; }}},
      {"and", {[](const Dims& x) { return min(x[0], x[1]); }}},
      {"or", {[](const Dims& x) { return max(x[0], x[1]); }}},
      {"select", {[](const Dims& x) { return x[0] * x[1] + (1 - x[0]) * x[2]; }}},
      {"equal", {[](const Dims& x) { return is_equal(x[0], x[1]); }, nullptr, true}},
      {"less", {[](const Dims& x) { return is_less(x[0], x[1]); }, nullptr, true}},
      {"greater", {[](const Dims& x) { return is_less(x[1], x[0]); }, nullptr, true}},
      {"less_equal", {[](const Dims& x) { return 1 - is_less(x[1], x[0]); }, nullptr, true}},
      {"greater_equal", {[](const Dims& x) { return 1 - is_less(x[0], x[1]); }, nullptr, true}},
      {"sqrt", {nullptr, [](const Reals& x) { return std::sqrt(x[0]); }}},
      {"reciprocal", {nullptr, [](const Reals& x) { return 1 / x[0]; }}},
      {"floor", {nullptr, [](const Reals& x) { return std::floor(x[0]); }}},
      {"ceil", {nullptr, [](const Reals& x) { return std::ceil(x[0]); }}},
  };
  return table;
}

/// Others are left to kernels, which also know how they wrap.
bool is_folded(DType dtype) { return dtype == boolean || dtype == i32 || dtype == i64 || is_float(dtype); }

double rounded(Number number, DType dtype) { return Number::from_bits(dtype, number.to_bits(dtype)).real(); }

bool fits(const Scalar& element, DType dtype) {
  const Dim* dim = std::get_if<Dim>(&element);
  return dim == nullptr || !dim->as_constant() || Number(*dim->as_constant()).fits(dtype);
}

template <typename T>
std::vector<T> elements_at(const std::vector<Operand>& operands, const Integers& index) {
  std::vector<T> elements;
  elements.reserve(operands.size());
  for (const Operand& operand : operands)
    elements.push_back(std::get<T>(broadcast_at(*operand.known(), index)));
  return elements;
}

std::optional<Scalar> converted(const Scalar& element, DType dtype) {
  if (const double* real = std::get_if<double>(&element)) {
    if (is_float(dtype)) return rounded(*real, dtype);
    if (dtype == boolean) return Dim(*real != 0 ? 1 : 0);
    if (!Number(std::trunc(*real)).fits(dtype)) return {};
    return Dim(static_cast<std::int64_t>(*real));
  }
  const Dim& dim = std::get<Dim>(element);
  if (dtype == boolean) return 1 - is_equal(dim, 0);
  if (!is_float(dtype)) return fits(element, dtype) ? std::optional(element) : std::nullopt;
  if (!dim.as_constant()) return {};
  return rounded(*dim.as_constant(), dtype);
}

}  // namespace

Dim is_less(const Dim& a, const Dim& b) {
  if (a.as_constant() && b.as_constant()) return *a.as_constant() < *b.as_constant() ? 1 : 0;
  if ((b - a - 1).is_natural()) return 1;
  if ((a - b).is_natural()) return 0;
  return min(max(b - a, 0), 1);
}

Dims broadcast_shape(const Dims& a, const Dims& b) {
  const std::size_t rank = std::max(a.size(), b.size());
  Dims shape = a;
  shape.insert(shape.begin(), rank - a.size(), 1);
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    Dim& dim = shape[rank - b.size() + axis];
    if (dim == 1 || (!dim.as_constant() && b[axis].as_constant() && b[axis] != 1)) dim = b[axis];
  }
  return shape;
}

const Scalar& broadcast_at(const Known& x, const Integers& index) {
  Integers own(index.end() - std::ssize(x.dims), index.end());
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (x.dims[axis] == 1) own[axis] = 0;
  }
  return x.at(own);
}

std::optional<Operand> fold(std::string_view op, const std::vector<Operand>& operands) try {
  const auto found = rules().find(op);
  const DType dtype = operands.back().dtype();
  if (found == rules().end() || !is_folded(dtype) || !std::ranges::all_of(operands, &Operand::known))
    return {};
  const Rule& rule = found->second;
  if (is_float(dtype) ? rule.on_reals == nullptr : rule.on_integers == nullptr) return {};

  Dims shape;
  for (const Operand& operand : operands) shape = broadcast_shape(shape, operand.shape());
  const std::optional<Integers> dims = small_dims(shape);
  const auto agrees = [&](const Operand& operand) {
    return broadcast_shape(operand.shape(), shape) == shape;
  };
  if (!dims || !std::ranges::all_of(operands, agrees)) return {};

  Known known = tabulate(*dims, [&](const Integers& index) -> Scalar {
    if (is_float(dtype)) return rounded(rule.on_reals(elements_at<double>(operands, index)), dtype);
    return rule.on_integers(elements_at<Dim>(operands, index));
  });
  if (!std::ranges::all_of(known.elements, [&](const Scalar& element) { return fits(element, dtype); }))
    return {};
  return Operand(rule.gives_boolean ? boolean : dtype, std::move(known));
} catch (const Error&) {
  // Dims refuse to overflow, where a kernel wraps.
  return {};
}

bool can_fold(std::string_view op) { return rules().contains(op); }

std::optional<Operand> fold_cast(const Operand& x, DType dtype) {
  if (x.known() == nullptr || !is_folded(x.dtype()) || !is_folded(dtype)) return {};
  Known known{x.known()->dims, {}};
  for (const Scalar& element : x.known()->elements) {
    const std::optional<Scalar> result = converted(element, dtype);
    if (!result) return {};
    known.elements.push_back(*result);
  }
  return Operand(dtype, std::move(known));
}

}  // namespace ckw::onnx
