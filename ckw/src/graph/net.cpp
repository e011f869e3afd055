#include "graph/net.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/fail.h"

namespace ckw::graph {

bool Primitive::is_literal() const {
  return kind == Kind::constant && size_of(dtype) <= 8 && bit_size(dtype) >= 8 &&
         std::ranges::all_of(shape, [](const Dim& dim) { return dim == 1; });
}

Number Primitive::number() const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data.data(), bytes.data.size());
  return Number::from_bits(dtype, bits);
}

std::vector<std::vector<int>> Net::users() const {
  std::vector<std::vector<int>> all(primitives.size());
  for (int id = 0; id < size(); ++id) {
    for (const int input : primitives[id].inputs) all[input].push_back(id);
  }
  return all;
}

void Net::require(Requirement requirement, Where where) {
  const bool equal = requirement.kind == Requirement::Kind::equal;
  const Dim& left = requirement.left;
  const Dim& right = requirement.right;
  if (equal ? left == right : min(left, right) == left) return;
  if ((right - left).as_constant()) {
    fail(where, "it needs that {}, but {} is {} {}.", requirement.claim, to_string(left),
         equal ? "not" : "more than", to_string(right));
  }
  requirements.push_back(std::move(requirement));
}

int Settings::integer(std::string_view name) const { return static_cast<int>(*dim(name).as_constant()); }

std::vector<int> Settings::integers(std::string_view name) const {
  std::vector<int> list;
  for (const Dim& entry : dims(name)) list.push_back(static_cast<int>(*entry.as_constant()));
  return list;
}

std::vector<int> counting(int count) {
  std::vector<int> list(count);
  std::iota(list.begin(), list.end(), 0);
  return list;
}

std::optional<std::vector<std::int64_t>> constant_dims(const Dims& dims) {
  std::vector<std::int64_t> values;
  for (const Dim& dim : dims) {
    if (!dim.as_constant()) return std::nullopt;
    values.push_back(*dim.as_constant());
  }
  return values;
}

double typical(const Dim& dim) {
  constexpr double named = 48;
  if (const std::optional<std::int64_t> known = dim.as_constant()) return static_cast<double>(*known);
  const Dim::Form form = dim.form();
  if (form.op == Dim::Form::Op::name) return named;
  const double a = typical(form.operands[0]);
  const double b = typical(form.operands[1]);
  switch (form.op) {
    case Dim::Form::Op::add: return a + b;
    case Dim::Form::Op::mul: return a * b;
    case Dim::Form::Op::div: return b == 0 ? 0 : a / b;
    case Dim::Form::Op::min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

double typical_elements(const Dims& shape) {
  double count = 1;
  for (const Dim& dim : shape) count *= std::max(typical(dim), 1.0);
  return count;
}

std::string describe(const Primitive& primitive) {
  return fmt::format("{}{}", to_string(primitive.dtype), to_string(primitive.shape));
}

}  // namespace ckw::graph
