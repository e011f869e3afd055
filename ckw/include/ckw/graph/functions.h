// The common operators as functions and C++ operators, so that a graph reads `gelu(matmul(x, w) + b)`.
// `call` reaches all the others.
#pragma once

#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ckw/graph/graph.h"

namespace ckw::graph {

/// A value, or a number, which takes the type of the values beside it as a tile's literal does.
struct Term {
  Term(Value tensor, Where site = Where::current()) : value(std::move(tensor)), where(site) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Term(T number, Where site = Where::current()) : literal(number), where(site) {}

  Value value{};
  std::optional<Number> literal{};
  Where where;
};

/// `Graph::node` on the graph of the terms, of which at least one is a value.
Value call(std::string_view op, const std::vector<Term>& terms, const Attributes& attributes = {},
           Where where = Where::current());

Value operator+(const Term& a, const Term& b);
Value operator-(const Term& a, const Term& b);
Value operator*(const Term& a, const Term& b);
Value operator/(const Term& a, const Term& b);
Value operator-(const Term& x);
Value operator<(const Term& a, const Term& b);
Value operator<=(const Term& a, const Term& b);
Value operator>(const Term& a, const Term& b);
Value operator>=(const Term& a, const Term& b);
Value equal(const Term& a, const Term& b);
Value minimum(const Term& a, const Term& b);
Value maximum(const Term& a, const Term& b);
Value select(const Term& condition, const Term& a, const Term& b);
Value cast(const Term& x, DType dtype);

Value abs(const Term& x);
Value exp(const Term& x);
Value log(const Term& x);
Value sqrt(const Term& x);
Value rsqrt(const Term& x);
Value tanh(const Term& x);
Value erf(const Term& x);
Value relu(const Term& x);
Value sigmoid(const Term& x);
Value silu(const Term& x);
Value gelu(const Term& x);

/// One dim may be -1, for what is left.
Value reshape(const Term& x, const Dims& shape);
/// Axis i of the result is axis `order[i]`.
Value transpose(const Term& x, const std::vector<int>& order);
Value broadcast(const Term& x, const Dims& shape);
/// Positions from `begin` up to `end` along one axis.
Value slice(const Term& x, int axis, const Dim& begin, const Dim& end);
Value concat(const Values& parts, int axis, Where where = Where::current());
Value gather(const Term& x, const Term& indices, int axis = 0);

// The axes stay, with size 1.
Value reduce_sum(const Term& x, const std::vector<int>& axes);
Value reduce_mean(const Term& x, const std::vector<int>& axes);
Value reduce_max(const Term& x, const std::vector<int>& axes);

Value softmax(const Term& x, int axis = -1);
/// Over the last axis.
Value layer_norm(const Term& x, const Term& scale, const Term& bias, double epsilon = 1e-5);
Value matmul(const Term& a, const Term& b);
Value conv(const Term& x, const Term& weights, const Attributes& attributes = {});

}  // namespace ckw::graph
