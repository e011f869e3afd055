// The cost model: whether the readers of an elementwise group compute it again, or it is stored. Costs are in
// bytes of memory traffic, or what takes as long.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/groups.h"
#include "graph/strided.h"

namespace ckw::graph {
namespace {

struct Machine {
  /// Of one instruction on one element.
  double instruction;
  double launch;
  /// Of an element of a product's factor that is computed. A CPU copies it, and a GPU loses its asynchronous
  /// copy.
  double computed_factor;
  /// The rows or columns of a product that one group covers.
  double block;
};

Machine machine_of(const Target& target) {
  if (target.cpu) return {.instruction = 0.5, .launch = 1e5, .computed_factor = 2, .block = 256};
  return {.instruction = 0.1, .launch = 2e6, .computed_factor = 8, .block = 128};
}

/// A value that is read again soon comes from a cache.
constexpr double cached = 0.25;
constexpr double block_rows = 32;

class Inliner {
 public:
  explicit Inliner(Grouping& grouping)
      : grouping_(grouping),
        net_(grouping.net),
        machine_(machine_of(grouping.target)),
        work_(grouping.groups.size()) {}

  void decide(int number) {
    Group& group = grouping_.groups[number];
    if (group.shape != Group::Shape::elementwise) return;
    if (std::ranges::any_of(group.members, [&](int id) { return net_[id].pinned; })) {
      group.stored = "it is an output, or has a layout of its own";
      return;
    }
    work_[number] = work_of(group);
    const std::vector<Edge> edges = grouping_.edges_from(number);
    const std::map<Reading, Demand> readings = readings_of(edges);
    std::map<int, int> copies;
    for (const auto& [reading, demand] : readings) ++copies[reading.group];
    const bool fits = std::ranges::all_of(copies, [&](const auto& entry) {
      return grouping_.fits(group, grouping_.groups[entry.first], entry.second);
    });
    group.stored = fits ? why_store(number, edges, readings) : "the kernel would be too large";
    group.inlined = group.stored.empty();
    if (!group.inlined) return;
    for (const auto& [reader, times] : copies) {
      grouping_.groups[reader].cost += group.cost * times;
      // In place of what it would have written.
      grouping_.groups[reader].other_tensors += std::max(group.tensors() - 2, 0) * times;
    }
  }

 private:
  /// For each element of a group.
  struct Work {
    double instructions = 0;
    double bytes = 0;
  };
  /// Edges that one evaluation serves.
  struct Reading {
    int group;
    /// Both are -1 for all that are read at the reader's own position.
    int operand;
    int user;

    friend auto operator<=>(const Reading&, const Reading&) = default;
  };
  struct Demand {
    double evaluations = 0;
    bool is_factor = false;
  };

  [[nodiscard]] double elements(int id) const { return typical_elements(net_[id].shape); }

  [[nodiscard]] Work work_of(const Group& group) const {
    Work work;
    for (const int id : group.members) {
      // Positions that strides cannot give take divisions or masks.
      work.instructions += net_[id].kind == Kind::map ? cost_of(net_[id]) : 8;
    }
    for (int operand : group.operands) {
      double share = std::min(elements(operand) / typical_elements(group.domain), 1.0);
      for (; grouping_.home[operand] < 0 && !net_[operand].inputs.empty(); operand = net_[operand].inputs[0])
        share = std::min(share, elements(net_[operand].inputs[0]) / typical_elements(group.domain));
      const int home = grouping_.home[operand];
      if (home >= 0 && grouping_.groups[home].inlined) {
        work.instructions += work_[home].instructions;
        work.bytes += work_[home].bytes * share;
      } else if (!is_free(net_[operand])) {
        work.bytes += size_of(net_[operand].dtype) * share;
      }
    }
    return work;
  }

  [[nodiscard]] double blocks(const Dim& extent) const {
    return std::ceil(std::max(typical(extent), 1.0) / machine_.block);
  }

  /// How many elements of an operand its user asks for.
  [[nodiscard]] Demand demand_of(const Edge& edge) const {
    const Primitive& user = net_[edge.user];
    const bool first = user.inputs[0] == edge.operand;
    const double own = elements(edge.operand);
    const double results = elements(edge.user);
    switch (user.kind) {
      case Kind::matmul: {
        const int other = user.rank() - (first ? 1 : 2);
        const double depth = typical(net_[user.inputs[0]].shape.back());
        const double across = other < 0 ? 1 : std::max(typical(user.shape[other]), 1.0);
        return {std::max(own, results * depth / across * (other < 0 ? 1 : blocks(user.shape[other]))), true};
      }
      case Kind::conv:
      case Kind::conv_transpose: {
        const Dims& weights = net_[user.inputs[1]].shape;
        const double pixels = results / std::max(typical(user.shape[1]), 1.0);
        const double taps = typical_elements({weights.begin() + 2, weights.end()});
        const double channels = typical(net_[user.inputs[0]].shape[1]);
        return {first ? pixels * taps * channels * blocks(user.shape[1])
                      : own * std::ceil(pixels / machine_.block),
                true};
      }
      case Kind::pool: return {results * typical_elements(Settings(user.attributes).dims("size"))};
      case Kind::attention:
        if (std::ranges::count(std::span(user.inputs).first(3), edge.operand) == 0)
          return {results / typical(user.shape[3]) * typical(net_[user.inputs[1]].shape[2])};
        return {first ? own : own * blocks(user.shape[2] * 2), true};
      case Kind::top_k: return {own * 2 * typical(user.shape[user.axes[0]])};
      case Kind::reduce:
      case Kind::concat:
      case Kind::scatter: return {own};
      // What is broadcast is computed once for each block.
      case Kind::map: return {std::max(own, results / block_rows)};
      default: return {results};
    }
  }

  [[nodiscard]] std::map<Reading, Demand> readings_of(const std::vector<Edge>& edges) const {
    std::map<Reading, Demand> readings;
    for (const Edge& edge : edges) {
      const Kind kind = net_[edge.user].kind;
      const bool in_place = kind == Kind::map || kind == Kind::reduce;
      const Demand demand = demand_of(edge);
      Demand& most =
          readings[{grouping_.home[edge.user], edge.indirect ? edge.operand : -1, in_place ? -1 : edge.user}];
      if (demand.evaluations > most.evaluations) most = demand;
    }
    return readings;
  }

  [[nodiscard]] std::string why_store(int number, const std::vector<Edge>& edges,
                                      const std::map<Reading, Demand>& readings) const {
    const Group& group = grouping_.groups[number];
    const Work& work = work_[number];
    const double count = typical_elements(group.domain);
    const double arithmetic = work.instructions * machine_.instruction;
    const double size = size_of(net_[edges[0].value].dtype);
    if (std::ranges::any_of(edges,
                            [&](const Edge& edge) { return !grouping_.may_share(edge.value, edge.user); })) {
      // Numbers and positions are as quickly made as read.
      if (net_[group.root].constant && work.bytes == 0 && (count == 1 || arithmetic <= size)) return "";
      return net_[group.root].constant ? "it is constant" : "fusion is off";
    }

    double stored = machine_.launch + (count * (arithmetic + work.bytes + size));
    double inlined = 0;
    double evaluations = 0;
    for (const auto& [reading, demand] : readings) {
      const double traffic =
          std::min(demand.evaluations, count) + (std::max(demand.evaluations - count, 0.0) * cached);
      stored += traffic * size;
      inlined += (traffic * work.bytes) +
                 (demand.evaluations * (arithmetic + (demand.is_factor ? machine_.computed_factor : 0)));
      evaluations += demand.evaluations;
    }
    if (inlined <= stored) return "";
    return fmt::format("its readers would compute it {:.3g} times, at {:.2g} times the cost",
                       evaluations / count, inlined / stored);
  }

  Grouping& grouping_;
  const Net& net_;
  Machine machine_;
  std::vector<Work> work_;
};

}  // namespace

void inline_groups(Grouping& grouping) {
  Inliner inliner(grouping);
  for (int number = 0; number < std::ssize(grouping.groups); ++number) inliner.decide(number);
}

}  // namespace ckw::graph
