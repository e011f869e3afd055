// The table of ONNX operators. To add one, write a function from a `Call` to its results, and list it in its
// file's part of the table.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "call.h"

namespace ckw::onnx {

struct Results {
  template <std::convertible_to<Operand> T>
  Results(T only) : operands{Operand(std::move(only))} {}
  Results(std::initializer_list<Operand> all) : operands(all) {}
  Results(std::vector<Operand> all) : operands(std::move(all)) {}
  Results(const Values& all) : operands(all.begin(), all.end()) {}

  std::vector<Operand> operands;
};

struct Operator {
  std::function<Results(Call&)> translate;
  /// Older opsets gave it another meaning.
  int since = 1;
  /// The inputs whose elements it must know.
  std::vector<int> known_inputs{};
  /// Whether it knows its results' elements when it knows those of its inputs.
  bool folds = false;
};

using Table = std::map<std::string_view, Operator>;

Table elementwise_operators();
Table shape_operators();
Table slicing_operators();
Table indexing_operators();
Table reduction_operators();
Table norm_operators();
Table product_operators();
Table window_operators();
Table quantized_operators();
Table resampling_operators();
Table recurrent_operators();

/// All of those.
const Table& operator_table();

}  // namespace ckw::onnx
