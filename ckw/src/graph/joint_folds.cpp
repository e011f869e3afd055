#include "graph/joint_folds.h"

#include <limits>

#include "ops/softmax.h"

namespace ckw::graph {
namespace {

/// Follows users within the group of the first reduction. An id of -1 stands for none.
class Matcher {
 public:
  Matcher(const Grouping& grouping, int first)
      : grouping_(grouping), net_(grouping.net), first_(first), x_(net_[first].inputs[0]) {}

  [[nodiscard]] int powers() const { return user("exp", {user("sub", {x_, first_})}); }

  [[nodiscard]] int squares() const {
    const int centred = user("sub", {x_, mean()});
    return user("mul", {centred, centred});
  }

  /// A group's reductions all have the same axes.
  [[nodiscard]] int sum_of(int terms) const { return user("sum", {terms}); }

 private:
  [[nodiscard]] int user(std::string_view op, const std::vector<int>& inputs) const {
    if (inputs[0] < 0) return -1;
    for (const int id : grouping_.users[inputs[0]]) {
      if (net_[id].op == op && net_[id].inputs == inputs && grouping_.home[id] == grouping_.home[first_])
        return id;
    }
    return -1;
  }

  [[nodiscard]] int mean() const {
    Dim count = 1;
    for (const int axis : net_[first_].axes) count = count * net_[x_].shape[axis];
    for (const int id : grouping_.users[first_]) {
      if (net_[id].op != "div") continue;
      const Primitive& divisor = net_[net_[id].inputs[1]];
      if (divisor.kind == Kind::dim && divisor.amounts[0] == count) return id;
    }
    return -1;
  }

  const Grouping& grouping_;
  const Net& net_;
  int first_;
  int x_;
};

JointFold fold_exponentials(int second, const ops::Sweep& sweep, const ops::Source& x, DType type) {
  using Limits = std::numeric_limits<double>;
  const ops::Exponentials row = ops::exponentials(sweep, x, type);
  // Only a row with nothing above -inf has a total of 0. Spelled out, each of its terms is exp(-inf - -inf).
  const Tile vanishes = row.total == 0;
  const Tile peak = ckw::select(vanishes, -Limits::infinity(), row.peak);
  return {second, peak, ckw::select(vanishes && sweep.count() > 0, Limits::quiet_NaN(), row.total)};
}

}  // namespace

std::optional<JointFold> fold_jointly(const Grouping& grouping, int first, const ops::Sweep& sweep,
                                      const ops::Source& x) {
  const Primitive& reduction = grouping.net[first];
  if (!is_float(reduction.dtype)) return std::nullopt;
  const DType type = compute_type(reduction.dtype);
  const Matcher match(grouping, first);
  if (const int second = match.sum_of(match.powers()); reduction.op == "max" && second >= 0) {
    // Whole rows are read once anyway, but powers that are only summed have a cheaper form on CUDA.
    const bool cheaper = grouping.target.sm > 0 && grouping.users[match.powers()].size() == 1;
    if (!sweep.whole() || cheaper) return fold_exponentials(second, sweep, x, type);
  }
  if (const int second = match.sum_of(match.squares());
      reduction.op == "sum" && second >= 0 && !sweep.whole()) {
    const auto [total, squares] = sweep.moments(x, type);
    return JointFold{second, total, squares};
  }
  return std::nullopt;
}

}  // namespace ckw::graph
