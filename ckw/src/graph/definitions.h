// How each operator checks its inputs and becomes primitives. One that is made of others adds them with the
// public functions.
#pragma once

#include <functional>

#include "ckw/graph/functions.h"
#include "ckw/ops/windows.h"
#include "graph/net.h"

namespace ckw::graph {

/// An operator while it is added. Errors get its name and inputs in front.
class Use : public Settings {
 public:
  Use(Graph owner, const Values& inputs, const Attributes& checked, Where site)
      : Settings(checked), graph(std::move(owner)), in(inputs), attributes(checked), where(site) {}

  [[nodiscard]] const Primitive& primitive(const Value& value) const { return graph.state().net[value.id()]; }
  /// Fills in its inputs, and requires that no dim is negative.
  [[nodiscard]] Value add(Primitive primitive, const Values& inputs) const;

  /// Requires them equal, and gives the simpler.
  [[nodiscard]] Dim same(const Dim& a, const Dim& b, std::string_view claim) const;
  void at_most(const Dim& a, const Dim& b, std::string_view claim) const;
  /// The shape to which all broadcast.
  [[nodiscard]] Dims joint_shape(const Values& values) const;
  /// Requires that `from` broadcasts to `to`.
  void check_broadcast(const Dims& from, const Dims& to, std::string_view what) const;
  /// Counted from the front.
  [[nodiscard]] int axis(int given, int rank) const;
  /// Sorted, and checked to be distinct.
  [[nodiscard]] std::vector<int> axes(const std::vector<int>& given, int rank) const;
  void check_float(const Value& value) const;
  /// A vector with an entry for each channel of `x`, shaped to broadcast over it.
  [[nodiscard]] Value along_channels(const Value& vector, const Value& x) const;

  Graph graph;
  const Values& in;
  const Attributes& attributes;
  Where where;
};

struct Definition {
  OperatorInfo info;
  std::function<Values(const Use&)> expand;
};
using Definitions = std::vector<Definition>;

/// Adapts a function that gives one value.
[[nodiscard]] Definition define(OperatorInfo info, std::function<Value(const Use&)> expand);

void define_elementwise(Definitions& all);
void define_movement(Definitions& all);
void define_rows(Definitions& all);
void define_products(Definitions& all);

[[nodiscard]] const Definition& definition_of(std::string_view op, Where where);
/// With the usual values filled in, and each of its kind.
[[nodiscard]] Attributes checked_attributes(const OperatorInfo& info, const Attributes& given, Where where);

/// A map, whose type is that which the function gives.
[[nodiscard]] Value add_map(const Use& use, std::string_view op, std::shared_ptr<const Function> function);
/// That of an elementwise operator without attributes.
[[nodiscard]] std::shared_ptr<const Function> function_of(std::string_view op);

/// From the attributes of a convolution or a pool.
[[nodiscard]] ops::WindowOptions window_options(const Settings& settings);

/// Stands for any number of inputs.
inline constexpr int many = 1 << 16;

}  // namespace ckw::graph
