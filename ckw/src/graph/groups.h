// Fusion, by three rules that take one pass each:
//
// 1. `form_groups`: an anchor or a reduction starts a group. An elementwise primitive joins the last group
//    that it depends on, if it reads that group's values at its own position; else it starts one. So does a
//    reduction over the same axes. A group depends only on earlier ones, so none can depend on itself.
// 2. `inline_groups`: an elementwise group is computed again by each group that reads it, if that costs less
//    than storing it. This makes prologues, and folds views into indexing.
// 3. `merge_groups`: what is left moves down into the first group that reads it, or that reads the same
//    tensor.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ckw/target.h"
#include "graph/net.h"

namespace ckw::graph {

/// In the units of `Function::cost`. It bounds the vendor compiler's time, and the depth of recursion.
inline constexpr int most_kernel_cost = 600;

struct Group {
  enum class Shape : std::uint8_t { elementwise, rows, anchored };

  Shape shape = Shape::elementwise;
  /// The primitive that started it.
  int root = 0;
  /// The positions that it covers, and for rows, the axes that it reduces.
  Dims domain{};
  std::vector<int> axes{};
  /// Empty once it has merged into another.
  std::vector<int> members{};
  bool inlined = false;

  int cost = 0;
  /// What it reads from other groups and from memory.
  std::set<int> operands{};
  /// At most how many more tensors it takes: those that it writes, and those of groups that it inlines.
  int other_tensors = 0;

  /// Why it did not join the group before it, and why it is not inlined. They complete "..., as".
  std::string apart{};
  std::string stored{};

  [[nodiscard]] int tensors() const { return static_cast<int>(operands.size()) + other_tensors; }
};

/// A member of a group reads a value of another.
struct Edge {
  int user;
  /// What the user reads, which is the value or, if `indirect`, a view of it.
  int operand;
  int value;
  bool indirect;
};

struct Grouping {
  const Net& net;
  std::vector<std::vector<int>> users;
  const Target& target;
  bool fuse;
  std::vector<Group> groups{};
  /// For each primitive, its group, or -1 if whatever reads it computes or loads it.
  std::vector<int> home{};
  /// For each member, the last reshape or transpose between it and its group's domain, or -1.
  std::vector<int> frame{};

  /// Each takes up to 32 bytes of arguments, with its offset and some strides.
  [[nodiscard]] int most_tensors() const { return target.max_argument_bytes / 32; }
  /// Whether the two may be computed in one kernel at all.
  [[nodiscard]] bool may_share(int a, int b) const;
  [[nodiscard]] bool fits(const Group& a, const Group& b, int times = 1) const;
  /// All that leave a group.
  [[nodiscard]] std::vector<Edge> edges_from(int group) const;
};

[[nodiscard]] int cost_of(const Primitive& primitive);
/// Whether it is made from nothing, and takes no tensor.
[[nodiscard]] bool is_free(const Primitive& primitive);

[[nodiscard]] Grouping form_groups(const Net& net, const Target& target, bool fuse);
void inline_groups(Grouping& grouping);
void merge_groups(Grouping& grouping);

/// What one kernel does. All lists ascend.
struct Piece {
  const Group* group = nullptr;
  std::vector<int> stores{};
  /// The stored values that it loads.
  std::vector<int> loads{};
  /// The members, and all else that it computes.
  std::vector<int> computed{};
};

/// In the order in which they run.
[[nodiscard]] std::vector<Piece> pieces_of(const Grouping& grouping);
/// Why a piece loads a value that an earlier one stores, and does not compute it.
[[nodiscard]] std::string why_apart(const Grouping& grouping, const Piece& piece, int value);

}  // namespace ckw::graph
