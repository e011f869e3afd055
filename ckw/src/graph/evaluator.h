// Computes a value at any block of positions, from the tensors that a piece loads. A view only changes the
// positions at which its input is asked for.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "ckw/ops/windows.h"
#include "graph/arguments.h"

namespace ckw::graph {

/// A block of positions in a shape, and what has been computed there. It belongs to one block of the kernel.
struct Place {
  Dims shape;
  /// They broadcast together.
  Tiles coordinates;
  /// Whether all the positions are known to lie within the shape.
  bool inside = true;
  /// Which are meant, after a reshape that may have moved others into the shape.
  std::optional<Tile> valid{};

  /// The place from which this one was derived, and the view that gives a tensor of this shape that one's. An
  /// access uses the earlier coordinates if strides allow, and so needs none of a reshape's divisions.
  const Place* parent = nullptr;
  View to_parent{};

  std::map<int, Tile> values{};
  /// Derived places: behind a view, and for operands that are broadcast.
  std::map<int, std::unique_ptr<Place>> viewed{};
  std::map<Dims, std::unique_ptr<Place>> narrowed{};
};

class Evaluator {
 public:
  Evaluator(KernelWriter& w, const Grouping& grouping, const Piece& piece)
      : w_(w), grouping_(grouping), net_(grouping.net), piece_(piece), arguments_(w, net_, piece) {}

  [[nodiscard]] Arguments& arguments() { return arguments_; }
  [[nodiscard]] Place place(Dims shape, const Position& at, bool inside = true);
  /// The same elements' positions in the result of a reshape or transpose. `key` tells it from others.
  [[nodiscard]] Place& forward(Place& from, const View& view, int key);

  /// Narrow floats may come as f32.
  [[nodiscard]] Tile value(int id, Place& at);
  /// The same for a value that broadcasts to the place's shape.
  [[nodiscard]] Tile operand(int id, Place& at);
  /// From now on, the value is this wherever it is asked for.
  void fix(int id, const Tile& tile) { fixed_.insert_or_assign(id, tile); }
  void forget_fixed() { fixed_.clear(); }

  /// Computes and stores a member, given the place in its group's domain.
  void store(int id, Place& in_domain);

  /// Where it lies, if it is loaded, or is a view of what is.
  [[nodiscard]] std::optional<Strided> strided(int id) const;
  /// For an operator. With `inside`, the operator asks for no position outside the shape.
  [[nodiscard]] ops::Input input(int id, bool inside = true);
  /// Takes the anchor's results, and does all the stores.
  [[nodiscard]] ops::Sink sink(bool inside = true);

  /// An index as a position along an axis of this size, which is 0 where it is not valid.
  struct Index {
    Tile position;
    Tile valid;
  };
  [[nodiscard]] Index index(const Tile& given, const Dim& size);

 private:
  [[nodiscard]] bool is_loaded(int id) const;
  [[nodiscard]] Tile compute(int id, Place& at);
  [[nodiscard]] Tile load(int id, const Place& at);
  [[nodiscard]] Tile padded(const Primitive& pad, Place& at);
  [[nodiscard]] Tile indexed(const Primitive& primitive, Place& at);
  [[nodiscard]] Place behind(const Primitive& view, const Place& at);
  [[nodiscard]] Place& place_of(int member, Place& in_domain);
  [[nodiscard]] Tiles reshaped(const Place& from, const Dims& shape);
  [[nodiscard]] Tile is_inside(const Place& at);

  KernelWriter& w_;
  const Grouping& grouping_;
  const Net& net_;
  const Piece& piece_;
  Arguments arguments_;
  std::map<int, Tile> fixed_;
};

}  // namespace ckw::graph
