#include "graph/groups.h"

#include <algorithm>

namespace ckw::graph {
namespace {

class Former {
 public:
  explicit Former(Grouping& grouping)
      : grouping_(grouping),
        net_(grouping.net),
        groups_(grouping.groups),
        after_(net_.size(), -1),
        outside_(net_.size()) {}

  void place(int id) {
    const Primitive& primitive = net_[id];
    for (const int input : primitive.inputs) {
      // Constants are ready before any run.
      if (net_[input].constant == primitive.constant) after_[id] = std::max(after_[id], after_[input]);
    }
    if (primitive.kind < Kind::map) return;
    const std::optional<std::string_view> refusal = after_[id] < 0 ? "" : why_not(id, after_[id]);
    if (refusal && primitive.alias_depth > 0) return;
    if (refusal) {
      after_[id] = static_cast<int>(groups_.size());
      groups_.push_back(started_by(id));
      groups_.back().apart = *refusal;
    } else if (is_strided_view(primitive.kind)) {
      grouping_.frame[id] = id;
    } else {
      grouping_.frame[id] = frame_of_inputs(id, after_[id]).value_or(-1);
    }
    enter(id, after_[id]);
  }

 private:
  [[nodiscard]] Group started_by(int id) const {
    const Primitive& primitive = net_[id];
    if (primitive.kind != Kind::reduce) {
      return {.shape = is_anchor(primitive.kind) ? Group::Shape::anchored : Group::Shape::elementwise,
              .root = id,
              .domain = primitive.shape};
    }
    return {.shape = Group::Shape::rows,
            .root = id,
            .domain = net_[primitive.inputs[0]].shape,
            .axes = primitive.axes};
  }

  void enter(int id, int number) {
    Group& group = groups_[number];
    grouping_.home[id] = number;
    group.members.push_back(id);
    group.cost += cost_of(net_[id]);
    for (const int input : net_[id].inputs) {
      if (grouping_.home[input] != number) {
        if (!is_free(net_[input]) && group.operands.insert(input).second)
          group.cost += net_[input].alias_depth;
      } else if (--outside_[input] == 0) {
        --group.other_tensors;
      }
    }
    outside_[id] = static_cast<int>(grouping_.users[id].size()) + (net_[id].pinned ? 1 : 0);
    ++group.other_tensors;
  }

  /// That of all the inputs that come from the group. Unset if they differ, or if one is read through a view.
  [[nodiscard]] std::optional<int> frame_of_inputs(int id, int number) const {
    std::optional<int> frame;
    for (const int input : net_[id].inputs) {
      if (after_[input] != number) continue;
      if (grouping_.home[input] != number || frame.value_or(grouping_.frame[input]) != grouping_.frame[input])
        return std::nullopt;
      frame = grouping_.frame[input];
    }
    return frame;
  }

  [[nodiscard]] std::optional<std::string_view> why_not_map(int id, int number) const {
    const Group& group = groups_[number];
    const Dims& shape = net_[id].shape;
    const std::optional<int> frame = frame_of_inputs(id, number);
    if (!frame) return "it is read through a view, at other positions";
    // Along rows, a reduction's result meets each element of its row.
    const bool spans_rows = group.shape == Group::Shape::rows && *frame < 0 && shape == group.domain;
    const bool aligned = spans_rows || std::ranges::all_of(net_[id].inputs, [&](int input) {
                           return after_[input] != number || net_[input].shape == shape;
                         });
    return aligned ? std::nullopt : std::optional("it is broadcast");
  }

  [[nodiscard]] std::optional<std::string_view> why_not(int id, int number) const {
    const Primitive& primitive = net_[id];
    const Group& group = groups_[number];
    const Primitive& root = net_[group.root];
    if (!grouping_.may_share(id, group.root)) return "";
    if (is_anchor(primitive.kind)) return "a kernel has one product, window, concat or scan";
    if (root.kind == Kind::winograd_weights) return "";
    if (root.kind == Kind::scatter) return "a scatter writes any position";
    // A concat has a copy of its epilogue for each part.
    const auto copies = static_cast<int>(root.kind == Kind::concat ? root.inputs.size() : 1);
    if ((group.cost + cost_of(primitive)) * copies > most_kernel_cost ||
        group.tensors() + std::ssize(primitive.inputs) >= grouping_.most_tensors()) {
      return "the kernel is as large as one may be";
    }
    if (primitive.kind == Kind::map) return why_not_map(id, number);

    const int x = primitive.inputs[0];
    const bool is_member = grouping_.home[x] == number;
    if (primitive.kind == Kind::reduce) {
      const bool same_rows = is_member && grouping_.frame[x] < 0 && group.axes == primitive.axes &&
                             net_[x].shape == group.domain;
      return same_rows ? std::nullopt : std::optional("its kernel does not hold whole rows along these axes");
    }
    // An elementwise group is inlined through a view; any other can only write through it.
    const bool writes_through = (primitive.kind == Kind::reshape || primitive.kind == Kind::transpose) &&
                                is_member && group.shape != Group::Shape::elementwise && outside_[x] == 1 &&
                                grouping_.users[x].size() == 1;
    return writes_through ? std::nullopt : std::optional("it is read at other positions");
  }

  Grouping& grouping_;
  const Net& net_;
  std::vector<Group>& groups_;
  /// For each primitive, the last group that it depends on or is in.
  std::vector<int> after_;
  /// For each member, its uses that are not in its group.
  std::vector<int> outside_;
};

/// Each primitive comes right after the last anchor, and then the last reduction, that it depends on. So the
/// other operands of an epilogue are ready before its group starts, in whatever order they were added.
std::vector<int> placing_order(const Net& net) {
  std::vector<int> last_reduce(net.size(), -1);
  for (int id = 0; id < net.size(); ++id) {
    for (const int input : net[id].inputs) last_reduce[id] = std::max(last_reduce[id], last_reduce[input]);
    if (net[id].kind == Kind::reduce) last_reduce[id] = id;
  }
  std::vector<int> order = counting(net.size());
  std::ranges::stable_sort(order, {},
                           [&](int id) { return std::pair(net[id].last_anchor, last_reduce[id]); });
  return order;
}

/// A cheap function of one value that is stored anyway, such as the square before a norm, is left to its
/// readers.
void release_cheap_members(Grouping& grouping, int number) {
  const Net& net = grouping.net;
  const auto is_outside = [&](int user) { return grouping.home[user] != number; };
  std::vector<int> released;
  for (const int id : grouping.groups[number].members) {
    const Primitive& map = net[id];
    if (map.kind != Kind::map || map.pinned || cost_of(map) > 1) continue;
    const int x = map.inputs[0];
    const auto inlines = [&](int user) {
      return is_outside(user) && (net[user].kind == Kind::map || net[user].kind == Kind::reduce) &&
             grouping.may_share(id, user);
    };
    if (!is_outside(x) && (net[x].pinned || std::ranges::any_of(grouping.users[x], is_outside)) &&
        std::ranges::all_of(map.inputs, [&](int input) { return input == x || is_free(net[input]); }) &&
        std::ranges::all_of(grouping.users[id], inlines)) {
      released.push_back(id);
    }
  }
  for (const int id : released) {
    grouping.home[id] = -1;
    std::erase(grouping.groups[number].members, id);
  }
}

}  // namespace

int cost_of(const Primitive& primitive) {
  return primitive.function ? std::max(primitive.function->cost, 1) : 1;
}

bool is_free(const Primitive& primitive) {
  return primitive.is_literal() || primitive.kind == Kind::iota || primitive.kind == Kind::dim;
}

bool Grouping::may_share(int a, int b) const {
  const std::vector<int>& left = net[a].origins;
  const std::vector<int>& right = net[b].origins;
  return net[a].constant == net[b].constant && (fuse || left.empty() || right.empty() || left[0] == right[0]);
}

bool Grouping::fits(const Group& a, const Group& b, int times) const {
  return (a.cost * times) + b.cost <= most_kernel_cost &&
         (a.tensors() * times) + b.tensors() <= most_tensors();
}

std::vector<Edge> Grouping::edges_from(int group) const {
  std::vector<Edge> edges;
  for (const int value : groups[group].members) {
    for (std::vector<int> operands{value}; !operands.empty();) {
      const int operand = operands.back();
      operands.pop_back();
      int previous = -1;
      for (const int user : users[operand]) {
        if (std::exchange(previous, user) == user || home[user] == group) continue;
        if (home[user] < 0) {
          operands.push_back(user);
        } else {
          edges.push_back({.user = user, .operand = operand, .value = value, .indirect = operand != value});
        }
      }
    }
  }
  return edges;
}

Grouping form_groups(const Net& net, const Target& target, bool fuse) {
  Grouping grouping{.net = net, .users = net.users(), .target = target, .fuse = fuse};
  grouping.home.assign(net.size(), -1);
  grouping.frame.assign(net.size(), -1);
  Former former(grouping);
  for (const int id : placing_order(net)) former.place(id);
  for (int number = 0; number < std::ssize(grouping.groups); ++number) {
    if (grouping.groups[number].shape != Group::Shape::elementwise) release_cheap_members(grouping, number);
  }
  return grouping;
}

}  // namespace ckw::graph
