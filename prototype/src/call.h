// One node, as the function that translates its operator sees it. Whatever that function does not read makes
// the node unsupported, so that no attribute or input is ever ignored by mistake.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fault.h"
#include "operand.h"

namespace ckw::onnx {

class Call {
 public:
  Call(const Graph& graph, const file::Node& node, std::vector<std::optional<Operand>> inputs)
      : graph_(&graph), node_(&node), inputs_(std::move(inputs)), inputs_read_(inputs_.size()) {}

  [[nodiscard]] const Graph& graph() const { return *graph_; }
  [[nodiscard]] const std::string& op() const { return node_->op; }
  [[nodiscard]] std::int64_t opset() const { return node_->opset; }

  // Outputs.
  [[nodiscard]] int output_count() const { return static_cast<int>(node_->outputs.size()); }
  [[nodiscard]] bool wants(int output) const;

  // Inputs.
  [[nodiscard]] int input_count() const { return static_cast<int>(inputs_.size()); }
  [[nodiscard]] bool has_input(int input) const { return input < input_count() && inputs_[input]; }
  const Operand& operand(int input);
  Value value(int input) { return operand(input).value(graph()); }
  /// The first so many, and then `optional` if it is there.
  Values values(int required, std::optional<int> optional = {});
  /// For one that has no bearing on the results.
  void ignore(int input);

  // The elements of an input that must be known.
  const Known& known(int input);
  Dims dims(int input);
  Integers integers(int input);
  std::vector<double> reals(int input);
  Dim dim(int input);
  std::int64_t integer(int input);
  double real(int input);

  // Attributes. Those without `usual` must be there.
  [[nodiscard]] bool has(std::string_view name) const { return node_->attributes.contains(name); }
  template <typename T>
  const T& get(std::string_view name) {
    const T* found = std::get_if<T>(&attribute(name));
    if (found == nullptr) invalid("the attribute '{}' has the wrong type", name);
    return *found;
  }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> usual = {});
  bool flag(std::string_view name, bool usual = false);
  double real(std::string_view name, double usual);
  Integers integers(std::string_view name, std::optional<Integers> usual = {});
  /// The first choice is the usual one.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  /// For one of which only the usual value is supported.
  void expect(std::string_view name, std::int64_t usual);
  void ignore(std::string_view name);

  /// An attribute before this opset, and an input from it on. Nothing if it is left out.
  std::optional<Dims> list(std::string_view name, std::int64_t input_since, int input);

  /// Refuses the inputs and attributes that have not been read.
  void finish() const;

 private:
  const file::Attribute& attribute(std::string_view name);

  const Graph* graph_;
  const file::Node* node_;
  std::vector<std::optional<Operand>> inputs_;
  std::vector<bool> inputs_read_;
  std::set<std::string, std::less<>> attributes_read_;
};

/// Unsupported unless it is constant. `what` is as in "a number of steps".
[[nodiscard]] std::int64_t fixed(const Dim& dim, std::string_view what);
[[nodiscard]] Integers fixed(const Dims& dims, std::string_view what);

/// From 0 to `rank - 1`, where a negative one counts from the end.
[[nodiscard]] int axis_in(std::int64_t axis, int rank);
/// The same for several, which must differ.
[[nodiscard]] std::vector<int> axes_in(const Dims& axes, int rank);

}  // namespace ckw::onnx
