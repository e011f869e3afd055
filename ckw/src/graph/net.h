// The form in which a graph is planned. Each operator is broken into primitives as it is added, so that
// fusion needs rules for these few alone. A primitive has one result, and its place in the net is that
// result's id.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/graph/graph.h"

namespace ckw::graph {

/// In the comments, `axes` and `amounts` are those of `Primitive`.
enum class Kind : std::uint8_t {
  // Leaves.
  input,     ///< Number `axes[0]`.
  constant,  ///< `bytes`.
  iota,
  dim,  ///< `amounts[0]`.

  map,  ///< `function` of the inputs, which broadcast to the shape.

  // Views that strides may express.
  reshape,
  transpose,  ///< By `axes`.
  broadcast,
  slice,  ///< From `amounts`, in steps of `axes`.

  // Views that they cannot.
  pad,     ///< (x, value), with `amounts` in front.
  gather,  ///< (x, indices) along `axes[0]`.
  index,   ///< (x, indices for each axis).

  reduce,  ///< Over `axes`, which stay with size 1 and did not have it before.

  // Anchors: each decides the grid of a kernel of its own.
  concat,   ///< Along `axes[0]`.
  top_k,    ///< The indices, along `axes[0]`.
  cumsum,   ///< Along `axes[0]`.
  scatter,  ///< (x, updates, indices for each axis), which broadcast to `amounts`. It writes x in place.
  matmul,
  conv,
  conv_transpose,
  winograd_weights,
  pool,
  attention,  ///< (q, k, v, ...). `function`, if set, takes the scaled scores and the further inputs.
};

[[nodiscard]] inline bool is_strided_view(Kind kind) { return kind >= Kind::reshape && kind <= Kind::slice; }
[[nodiscard]] inline bool is_anchor(Kind kind) { return kind >= Kind::concat; }

/// A dense layout.
struct Format {
  /// The axes, outermost first.
  std::vector<int> order{};
  std::vector<InnerBlock> blocks{};

  friend bool operator==(const Format&, const Format&) = default;
};

struct Function {
  TileFunction apply;
  /// Roughly, its instructions for each vector.
  int cost = 1;
  /// Whether narrow floats must be rounded to their type before it sees them.
  bool exact_inputs = false;
};

struct Primitive {
  Kind kind = Kind::map;
  /// For a map, a reduce or a pool, which one; empty for a user's function.
  std::string_view op{};
  std::vector<int> inputs{};
  DType dtype = f32;
  Dims shape{};
  std::vector<int> axes{};
  Dims amounts{};
  /// Any other settings. They hold no run-time dims.
  Attributes attributes{};
  std::shared_ptr<const Function> function{};
  Bytes bytes{};
  /// The user's nodes that it stands for.
  std::vector<int> origins{};
  std::string name{};

  /// How it lies in memory, if it is stored.
  Format format{};
  /// Whether it must be stored, in this format.
  bool pinned = false;
  /// Which of the graph's outputs it is, or -1.
  int output = -1;
  /// Whether each run computes it, even from constants.
  bool each_run = false;

  // `Rewriter` works these out.
  /// Whether it is the same in every run.
  bool constant = false;
  /// For a view that strides express, how many such views lead to it, with itself; else 0.
  int alias_depth = 0;
  /// The last anchor that it depends on, or -1.
  int last_anchor = -1;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] bool is_literal() const;
  /// Of a literal.
  [[nodiscard]] Number number() const;
};

/// Inputs come before their users.
struct Net {
  std::vector<Primitive> primitives;
  std::vector<Requirement> requirements;
  std::vector<int> outputs;

  [[nodiscard]] const Primitive& operator[](int id) const { return primitives[id]; }
  [[nodiscard]] int size() const { return static_cast<int>(primitives.size()); }
  /// For each primitive, those that read it, once for each time that they do.
  [[nodiscard]] std::vector<std::vector<int>> users() const;
  /// Refuses one that can never hold, and drops one that always does.
  void require(Requirement requirement, Where where);
};

namespace detail {

struct State {
  struct PortRecord {
    std::string name;
    int value = 0;
    std::string layout;
  };
  struct NodeRecord {
    std::string op;
    std::vector<int> inputs;
    std::vector<int> outputs;
    Attributes attributes;
    bool is_user_function = false;
  };

  Net net;
  std::vector<PortRecord> inputs;
  std::vector<PortRecord> outputs;
  std::map<std::string, int, std::less<>> input_names;
  std::map<std::string, int, std::less<>> output_names;
  std::vector<int> constants;
  std::vector<NodeRecord> nodes;
  std::vector<Requirement> requirements;
  /// Whether an operator is being broken into others, which are then not the user's nodes.
  bool expanding = false;
};

}  // namespace detail

/// Reads checked attributes, of which all are present.
class Settings {
 public:
  explicit Settings(const Attributes& attributes) : attributes_(attributes) {}

  [[nodiscard]] bool flag(std::string_view name) const { return get<bool>(name); }
  [[nodiscard]] double real(std::string_view name) const { return get<double>(name); }
  [[nodiscard]] const std::string& text(std::string_view name) const { return get<std::string>(name); }
  [[nodiscard]] const Dim& dim(std::string_view name) const { return get<Dim>(name); }
  [[nodiscard]] const Dims& dims(std::string_view name) const { return get<Dims>(name); }
  [[nodiscard]] DType dtype(std::string_view name) const { return dtype_named(text(name)); }
  [[nodiscard]] int integer(std::string_view name) const;
  [[nodiscard]] std::vector<int> integers(std::string_view name) const;

 private:
  template <typename T>
  [[nodiscard]] const T& get(std::string_view name) const {
    return std::get<T>(attributes_.find(name)->second.value);
  }

  const Attributes& attributes_;
};

/// 0, 1, ... below `count`.
[[nodiscard]] std::vector<int> counting(int count);
/// Unset if any is a run-time dim.
[[nodiscard]] std::optional<std::vector<std::int64_t>> constant_dims(const Dims& dims);
/// A stand-in for a size, for choices that affect only speed.
[[nodiscard]] double typical(const Dim& dim);
[[nodiscard]] double typical_elements(const Dims& shape);
/// As in "f32[batch, 384]".
[[nodiscard]] std::string describe(const Primitive& primitive);

}  // namespace ckw::graph
