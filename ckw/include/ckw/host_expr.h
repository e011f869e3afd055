// Integer expressions over a launch's arguments, which the host evaluates before it launches.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ckw/number.h"
#include "ckw/tensor_desc.h"

namespace ckw {

/// What the caller passed for one parameter of a kernel.
struct Binding {
  /// Null for a scalar parameter.
  const TensorDesc* tensor = nullptr;
  /// The buffer's address, or if the API hides that, any number that is as well aligned.
  std::uint64_t address = 0;
  /// Equal for tensors whose addresses can be compared: one OpenCL allocation, or all CUDA memory.
  const void* space = nullptr;
  Number scalar{};
};

struct HostExpr {
  enum class Op : std::uint8_t {
    // Leaves. `value` is the constant or the axis.
    constant,
    dim,
    stride,   ///< In bytes.
    offset,   ///< In bytes.
    address,  ///< Of the buffer.
    elements,
    dense,  ///< 1 if the tensor is dense and row-major, else 0.
    scalar,
    compute_units,
    // These take two operands. Division truncates and gives 0 for a divisor of 0; comparisons give 0 or 1.
    add,
    sub,
    mul,
    div,
    mod,
    min,
    max,
    equal,
    less,
    less_equal,
    both,
    either,
  };
  struct Step {
    Op op = Op::constant;
    int parameter = 0;
    std::int64_t value = 0;

    friend bool operator==(const Step&, const Step&) = default;
  };
  /// The most operands that may wait at once.
  static constexpr int max_depth = 64;

  /// In postfix order.
  std::vector<Step> steps;

  [[nodiscard]] static HostExpr constant(std::int64_t value);
  [[nodiscard]] static HostExpr leaf(Op op, int parameter = 0, int axis = 0);
  /// Folds constants and drops `+ 0`, `* 1` and `/ 1`.
  [[nodiscard]] static HostExpr binary(Op op, HostExpr lhs, const HostExpr& rhs);

  [[nodiscard]] std::optional<std::int64_t> as_constant() const;
  /// Saturates where it would overflow, and allocates nothing.
  [[nodiscard]] std::int64_t evaluate(std::span<const Binding> bindings, int compute_units) const;

  friend bool operator==(const HostExpr&, const HostExpr&) = default;
};

}  // namespace ckw
