// From the groups that are left to what each kernel loads, computes and stores.
#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/groups.h"

namespace ckw::graph {

std::vector<Piece> pieces_of(const Grouping& grouping) {
  const Net& net = grouping.net;
  std::vector<bool> stored(net.size());
  std::vector<int> seen_by(net.size(), -1);
  std::vector<Piece> pieces;
  std::vector<int> order = counting(static_cast<int>(grouping.groups.size()));
  std::ranges::stable_partition(order,
                                [&](int number) { return net[grouping.groups[number].root].constant; });
  for (const int number : std::views::reverse(order)) {
    Piece piece{.group = &grouping.groups[number]};
    for (const int id : piece.group->members) {
      if (stored[id] || net[id].pinned) piece.stores.push_back(id);
    }
    if (piece.stores.empty()) continue;
    for (std::vector<int> open = piece.stores; !open.empty();) {
      const int id = open.back();
      open.pop_back();
      if (std::exchange(seen_by[id], number) == number) continue;
      const int home = grouping.home[id];
      const bool in_memory = home < 0 ? net[id].kind <= Kind::constant && !is_free(net[id])
                                      : home != number && !grouping.groups[home].inlined;
      (in_memory ? piece.loads : piece.computed).push_back(id);
      if (in_memory) {
        stored[id] = true;
      } else {
        open.insert(open.end(), net[id].inputs.begin(), net[id].inputs.end());
      }
    }
    std::ranges::sort(piece.loads);
    std::ranges::sort(piece.computed);
    pieces.push_back(std::move(piece));
  }
  std::ranges::reverse(pieces);
  return pieces;
}

std::string why_apart(const Grouping& grouping, const Piece& piece, int value) {
  const Group& maker = grouping.groups[grouping.home[value]];
  if (!grouping.fuse) return "fusion is off";
  if (maker.shape == Group::Shape::elementwise) return maker.stored;
  // The reason is that of the first reader, which may have been inlined here.
  for (const int id : piece.computed) {
    const int home = grouping.home[id];
    if (home < 0 || grouping.groups[home].root != id) continue;
    for (int operand : grouping.net[id].inputs) {
      while (grouping.home[operand] < 0 && !grouping.net[operand].inputs.empty())
        operand = grouping.net[operand].inputs[0];
      if (operand == value && !grouping.groups[home].apart.empty()) return grouping.groups[home].apart;
    }
  }
  return "its reader also needs a later kernel";
}

}  // namespace ckw::graph
