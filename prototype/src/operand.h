// A tensor during translation. The elements of a small one may be known, as numbers or as arithmetic on the
// named dims. That is how Shape, Gather, Concat and the like reach a Reshape without becoming kernels.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "file/file.h"

namespace ckw::onnx {

using graph::Dim;
using graph::Dims;
using graph::Graph;
using graph::Value;
using graph::Values;

inline constexpr std::int64_t max_known_elements = 256;

/// A double for the float types, and a dim for the others.
using Scalar = std::variant<Dim, double>;

struct Known {
  Integers dims;
  std::vector<Scalar> elements;

  [[nodiscard]] const Scalar& at(const Integers& index) const;
};

/// The dims of a shape whose elements are few enough to be known.
[[nodiscard]] std::optional<Integers> small_dims(const Dims& shape);
[[nodiscard]] Known tabulate(const Integers& dims, const std::function<Scalar(Integers)>& element_at);

/// A handle.
class Operand {
 public:
  Operand(Value value);
  Operand(DType dtype, Known known);
  /// Throws `Missing` if the tensor is unsupported.
  explicit Operand(const file::Tensor& tensor);

  [[nodiscard]] DType dtype() const { return state_->dtype; }
  [[nodiscard]] const Dims& shape() const { return state_->shape; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape().size()); }
  /// Null unless its elements are known.
  [[nodiscard]] const Known* known() const { return state_->known ? &*state_->known : nullptr; }
  /// The first call adds it to the graph, if it is not there.
  [[nodiscard]] Value value(const Graph& graph) const;
  /// For plans and errors. It keeps its first name.
  void name(std::string_view name) const;

 private:
  struct State {
    DType dtype;
    Dims shape;
    std::optional<Known> known{};
    std::optional<file::Tensor> stored{};
    std::optional<Value> value{};
    std::string name{};
  };
  std::shared_ptr<State> state_;
};

/// A rank-0 value. It is a literal if the dim is constant.
[[nodiscard]] Value scalar_of(const Graph& graph, const Dim& dim, DType dtype = i64);

/// An elementwise graph operator on known operands, or nothing if it takes a kernel.
[[nodiscard]] std::optional<Operand> fold(std::string_view op, const std::vector<Operand>& operands);
[[nodiscard]] bool can_fold(std::string_view op);
[[nodiscard]] std::optional<Operand> fold_cast(const Operand& x, DType dtype);
/// 1 if a < b, else 0.
[[nodiscard]] Dim is_less(const Dim& a, const Dim& b);
/// NumPy's rule, but of two dims that are not 1 it takes the constant or else the first, without a check.
[[nodiscard]] Dims broadcast_shape(const Dims& a, const Dims& b);
/// The element that broadcasting puts at `index`.
[[nodiscard]] const Scalar& broadcast_at(const Known& x, const Integers& index);

}  // namespace ckw::onnx
