// Moves a group down into a later one that covers the same positions, which then stores what it stored.
#include <algorithm>
#include <unordered_map>

#include "graph/groups.h"

namespace ckw::graph {
namespace {

bool can_move(const Group& group) { return !group.inlined && group.shape != Group::Shape::anchored; }

bool can_hold(const Grouping& grouping, const Group& holder, const Group& group) {
  const Kind root = grouping.net[holder.root].kind;
  return !holder.inlined && root != Kind::scatter && root != Kind::concat && root != Kind::winograd_weights &&
         holder.domain == group.domain &&
         (group.shape == Group::Shape::elementwise || holder.axes == group.axes) &&
         grouping.may_share(group.root, holder.root) && grouping.fits(group, holder);
}

bool is_at_own_position(const Grouping& grouping, const Edge& edge, const Group& group) {
  const Primitive& user = grouping.net[edge.user];
  if (edge.indirect || grouping.frame[edge.user] >= 0 || grouping.frame[edge.value] >= 0) return false;
  const Dims& shape = grouping.net[edge.value].shape;
  if (user.kind == Kind::reduce) return true;
  return user.kind == Kind::map && (user.shape == group.domain || user.shape == shape);
}

/// For each group, the next that could hold it and reads one of its full-size operands, or -1.
std::vector<int> siblings_of(const Grouping& grouping) {
  std::vector<int> siblings(grouping.groups.size(), -1);
  std::unordered_map<int, int> next_reader;
  for (auto number = static_cast<int>(siblings.size()); number-- > 0;) {
    const Group& group = grouping.groups[number];
    if (!can_move(group) || grouping.net[group.root].constant) continue;
    for (const int operand : group.operands) {
      if (grouping.net[operand].shape != group.domain) continue;
      const auto [reader, is_first] = next_reader.try_emplace(operand, number);
      const int later = std::exchange(reader->second, number);
      if (!is_first && (siblings[number] < 0 || later < siblings[number]) &&
          can_hold(grouping, grouping.groups[later], group)) {
        siblings[number] = later;
      }
    }
  }
  return siblings;
}

void move(Grouping& grouping, int from, int to) {
  Group& group = grouping.groups[from];
  Group& holder = grouping.groups[to];
  for (const int id : group.members) {
    grouping.home[id] = to;
    holder.operands.erase(id);
  }
  holder.members.insert(holder.members.end(), group.members.begin(), group.members.end());
  std::ranges::sort(holder.members);
  holder.cost += group.cost;
  holder.operands.merge(group.operands);
  holder.other_tensors += group.other_tensors;
  group.members.clear();
}

}  // namespace

void merge_groups(Grouping& grouping) {
  const std::vector<int> siblings = siblings_of(grouping);
  for (int number = 0; number < std::ssize(grouping.groups); ++number) {
    const Group& group = grouping.groups[number];
    if (!can_move(group)) continue;
    const std::vector<Edge> edges = grouping.edges_from(number);
    auto first_reader = static_cast<int>(grouping.groups.size());
    for (const Edge& edge : edges) first_reader = std::min(first_reader, grouping.home[edge.user]);
    const auto accepts = [&](int holder) {
      return holder >= 0 && holder <= first_reader && holder < std::ssize(grouping.groups) &&
             can_hold(grouping, grouping.groups[holder], group) &&
             std::ranges::all_of(
                 edges,
                 [&](const Edge& edge) {
                   return grouping.home[edge.user] != holder || is_at_own_position(grouping, edge, group);
                 });
    };
    for (const int holder : {first_reader, siblings[number]}) {
      if (!accepts(holder)) continue;
      move(grouping, number, holder);
      break;
    }
  }
}

}  // namespace ckw::graph
