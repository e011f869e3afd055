// The normal form of scalar `idx` arithmetic: a sum of multiples of atoms, and a constant.
//
// It is built as a chain of additions with the outermost symbols first and the constant last, so that
// addresses which differ in an inner term or in the constant share the rest.
#pragma once

#include "ir/graph.h"

namespace ckw::kir::linear {

/// `a + b * factor`.
int add(Graph& g, int a, int b, std::int64_t factor = 1);
int scale(Graph& g, int a, std::int64_t factor);
int multiply(Graph& g, int a, int b);
/// These two truncate, and need a positive divisor.
int divide(Graph& g, int a, std::int64_t divisor);
int remainder(Graph& g, int a, std::int64_t divisor);

/// What is known of `a - b`.
[[nodiscard]] Facts difference(const Graph& g, int a, int b);

}  // namespace ckw::kir::linear
