// Builds one net from another. Whatever a pass does, the new net has no two primitives alike, no view that
// changes nothing, and a format for each value. What is dead in the old net is dropped.
#pragma once

#include <functional>
#include <unordered_map>

#include "ckw/target.h"
#include "graph/strided.h"

namespace ckw::graph {

/// A copy that is stored in this format, yet to be added.
[[nodiscard]] Primitive copy_of(const Net& net, int x, Format format);

class Rewriter {
 public:
  /// Takes an old primitive, whose inputs are already the new ones, and gives its new id.
  using Rule = std::function<int(Rewriter& to, int old, Primitive primitive)>;

  [[nodiscard]] static Net run(const Net& old, const Rule& rule);

  [[nodiscard]] const Primitive& operator[](int id) const { return net_[id]; }
  /// The new id of an old primitive that came earlier.
  [[nodiscard]] int renamed(int old) const { return renamed_[old]; }

  /// It may give an id that was there before.
  int add(Primitive primitive);

  int view(int x, View view);
  int reshape(int x, Dims shape) { return view(x, {.kind = Kind::reshape, .shape = std::move(shape)}); }
  int transpose(int x, const std::vector<int>& order);
  /// With the type and shape of `like`. It stands for the same nodes as the primitive that is being
  /// rewritten.
  int map(std::string_view op, std::vector<int> inputs, const Primitive& like);
  [[nodiscard]] Primitive copy(int x, Format format) const { return copy_of(net_, x, std::move(format)); }

 private:
  std::optional<int> simplified_view(Primitive& view);
  std::optional<int> simplified_map(Primitive& map);
  std::optional<int> simplified_gather(const Primitive& gather);
  std::optional<int> simplified(Primitive& primitive);
  void annotate(Primitive& primitive) const;
  [[nodiscard]] std::vector<int> order_for(const Primitive& primitive) const;
  /// Where a value lies, if the last that is no alias before it is stored.
  [[nodiscard]] Strided natural(int id) const;

  Net net_;
  std::vector<int> renamed_;
  std::vector<int> origins_;
  std::unordered_multimap<std::size_t, int> by_hash_;
};

// The passes, in order.

/// Puts values in place of named dims.
[[nodiscard]] Net fix_dims(const Net& net, const DimValues& values, Where where);
/// Finds attention that is written out, and folds scales for each channel into constant filters.
[[nodiscard]] Net recognise(const Net& net);
/// Shares each of a few long rows among a GPU's groups.
[[nodiscard]] Net split_rows(const Net& net, const Target& target);
/// Chooses layouts, packs weights, and has each output stored in its format.
[[nodiscard]] Net arrange(const Net& net, const Target& target, const std::vector<Format>& output_formats);

}  // namespace ckw::graph
