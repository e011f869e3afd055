// A graph of operators on whole tensors. Each node's types and shapes are checked and inferred as it is
// added.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ckw/graph/dim.h"
#include "ckw/graph/operators.h"
#include "ckw/host_data.h"
#include "ckw/number.h"

namespace ckw {
class Tile;
}

namespace ckw::graph {

/// Inputs, constants, outputs and requirements count too, and an operator such as a norm counts as its parts.
inline constexpr int max_graph_nodes = 250'000;
/// Of a user's function.
inline constexpr int most_map_inputs = 32;

namespace detail {
struct State;
}
class Graph;

/// Bytes that graphs and plans share, and never change.
struct Bytes {
  std::span<const std::byte> data{};
  /// Keeps `data` alive.
  std::shared_ptr<const void> owner{};

  [[nodiscard]] static Bytes from(std::vector<std::byte> bytes);
};

/// A handle to a tensor in a graph.
class Value {
 public:
  Value() = default;
  Value(std::shared_ptr<detail::State> state, int id) : state_(std::move(state)), id_(id) {}

  [[nodiscard]] DType dtype(Where where = Where::current()) const;
  [[nodiscard]] Dims shape(Where where = Where::current()) const;
  [[nodiscard]] int rank(Where where = Where::current()) const;
  /// A negative axis counts from the end.
  [[nodiscard]] Dim dim(int axis, Where where = Where::current()) const;

  /// Empty unless it was given one. Plans and errors use it.
  [[nodiscard]] std::string name(Where where = Where::current()) const;
  Value named(std::string_view name, Where where = Where::current()) const;

  [[nodiscard]] Graph graph(Where where = Where::current()) const;
  /// Unique in its graph.
  [[nodiscard]] int id() const { return id_; }

 private:
  friend class Graph;
  std::shared_ptr<detail::State> state_;
  int id_ = -1;
};

using Values = std::vector<Value>;

/// Elementwise work on tiles that broadcast together. It is called whenever a kernel that holds it is
/// written.
using TileFunction = std::function<Tile(const std::vector<Tile>&)>;

/// An input or an output.
struct Port {
  std::string name;
  Value value;
  /// A `Layout` tag, or empty for row-major.
  std::string layout{};
};

struct Constant {
  Value value;
  /// Dense and row-major, as `TensorDesc(dtype, dims)` has them.
  Bytes bytes;
};

struct Node {
  /// One of `operators()`, or the name of a user's function.
  std::string op;
  Values inputs;
  Values outputs;
  /// Those that were given.
  Attributes attributes;
  bool is_user_function = false;
};

/// A condition on the named dims, which each run checks.
struct Requirement {
  enum class Kind : std::uint8_t { equal, at_most };

  Dim left;
  Kind kind = Kind::equal;
  Dim right;
  /// Says in words what needs it.
  std::string claim;
};

/// A handle: copies and values share the graph. One thread at a time may add to it. A call that fails adds
/// nothing.
class Graph {
 public:
  Graph();

  /// Each entry of `shape` is a constant or a name. Dims of one name are equal in every run.
  Value input(std::string_view name, DType dtype, const Dims& shape, std::string_view layout = "",
              Where where = Where::current()) const;

  Value constant(DType dtype, const std::vector<std::int64_t>& dims, Bytes bytes,
                 Where where = Where::current()) const;
  /// `values` are in row-major order, and convert as in `copy_elements`.
  template <std::ranges::contiguous_range Elements>
  Value constant(DType dtype, const std::vector<std::int64_t>& dims, const Elements& values,
                 Where where = Where::current()) const {
    return converted(dtype, dims, dtype_of<std::ranges::range_value_t<Elements>>(),
                     std::as_bytes(std::span(values)), where);
  }
  /// A constant of rank 0. Like any constant of one element, it prints as a literal.
  Value scalar(DType dtype, Number value, Where where = Where::current()) const;

  /// Adds a node with one of `operators()`, and gives its results.
  Values apply(std::string_view op, const Values& inputs, const Attributes& attributes = {},
               Where where = Where::current()) const;
  /// The same for a node that has one result.
  Value node(std::string_view op, const Values& inputs, const Attributes& attributes = {},
             Where where = Where::current()) const;
  /// Adds a user's own elementwise node, which fuses like any other. The inputs broadcast together.
  Value map(std::string_view name, const Values& inputs, TileFunction function,
            Where where = Where::current()) const;

  /// It is row-major, unless `value` comes from a `reorder`.
  void output(std::string_view name, const Value& value, Where where = Where::current()) const;

  /// An error at once if it can never hold. Nodes state their own needs.
  void require(Requirement requirement, Where where = Where::current()) const;

  // What was added, in order.
  [[nodiscard]] std::vector<Port> inputs() const;
  [[nodiscard]] std::vector<Constant> constants() const;
  [[nodiscard]] std::vector<Node> nodes() const;
  [[nodiscard]] std::vector<Port> outputs() const;
  /// Those from `require` alone.
  [[nodiscard]] std::vector<Requirement> requirements() const;

  /// The value with this `Value::id`.
  [[nodiscard]] Value value(int id) const { return {state_, id}; }
  [[nodiscard]] detail::State& state() const { return *state_; }

 private:
  friend class Value;
  explicit Graph(std::shared_ptr<detail::State> state) : state_(std::move(state)) {}

  [[nodiscard]] Value converted(DType dtype, const std::vector<std::int64_t>& dims, DType from,
                                std::span<const std::byte> bytes, Where where) const;
  [[nodiscard]] std::vector<int> ids_of(const Values& values, std::string_view op, Where where) const;
  [[nodiscard]] Values values_of(const std::vector<int>& ids) const;

  std::shared_ptr<detail::State> state_;
};

}  // namespace ckw::graph
