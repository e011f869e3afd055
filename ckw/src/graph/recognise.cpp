// The two rewrites that need a pattern: attention, and scales that fold into filters.
#include <algorithm>
#include <cmath>
#include <set>

#include "ckw/tile_ops.h"
#include "graph/rewriter.h"

namespace ckw::graph {
namespace {

/// Larger heads do not fit in a GPU's registers.
constexpr int largest_head = 256;
/// Of the elementwise primitives between the scores and the softmax, and of their other inputs.
constexpr std::size_t most_adjustments = 32;
constexpr std::size_t most_extras = 12;

struct Uses {
  const Net& net;
  std::vector<std::vector<int>> users;
  std::set<int> outputs;

  [[nodiscard]] bool is_map(int id, std::string_view op) const {
    return net[id].kind == Kind::map && net[id].op == op;
  }
  [[nodiscard]] bool is_number(int id, double value) const {
    return net[id].is_literal() && net[id].number().real() == value;
  }
  [[nodiscard]] bool used_once(int id) const { return users[id].size() == 1 && !outputs.contains(id); }
};

/// matmul(softmax(f(matmul(q, k))), v), where f is any elementwise function and nothing between is used
/// elsewhere.
class AttentionMatch {
 public:
  AttentionMatch(const Uses& uses, int result) : uses_(uses), net_(uses.net), result_(result) {}

  [[nodiscard]] bool find() {
    const Primitive& product = net_[result_];
    if (product.kind != Kind::matmul || !find_softmax(without_wrapping(product.inputs[0])) || !find_scores())
      return false;
    const auto is_enclosed = [&](int id) {
      return !uses_.outputs.contains(id) && !net_[id].pinned && id != product.inputs[1] &&
             std::ranges::all_of(uses_.users[id],
                                 [&](int user) { return user == result_ || inside_.contains(user); });
    };
    const auto suits = [&](int id, int head_axis) {
      const Primitive& x = net_[id];
      if (x.rank() < 2 || x.dtype != product.dtype) return false;
      const std::int64_t size = x.shape[x.rank() + head_axis].as_constant().value_or(0);
      return size >= 1 && size <= largest_head;
    };
    return is_float(product.dtype) && product.dtype != f64 && net_[adjusted_].dtype != f64 &&
           product.rank() <= 4 && suits(net_[scores_].inputs[0], -1) && suits(net_[scores_].inputs[1], -2) &&
           suits(product.inputs[1], -1) && extras_.size() <= most_extras &&
           std::ranges::all_of(inside_, is_enclosed);
  }

  int add_to(Rewriter& to) const {
    const Primitive& product = net_[result_];
    Primitive attention{
        .kind = Kind::attention, .dtype = product.dtype, .shape = product.shape, .origins = product.origins};
    attention.shape.insert(attention.shape.begin(), 4 - product.rank(), 1);
    const auto with_heads = [&](int old) {
      const Dims& own = net_[old].shape;
      const Dims shape{attention.shape[0], attention.shape[1], own[own.size() - 2], own.back()};
      return to.view(to.renamed(old), {.kind = Kind::broadcast, .shape = shape});
    };
    // Exporters scale q and k by themselves. Unscaled, they can be read where they lie.
    double early_scale = 1;
    const auto unscaled = [&](int old) {
      const std::optional<Scaling> scaling = scaling_of(old);
      if (!scaling || net_[scaling->operand].dtype != product.dtype) return old;
      early_scale *= scaling->factor;
      attention.origins.insert(attention.origins.end(), net_[old].origins.begin(), net_[old].origins.end());
      return scaling->operand;
    };
    attention.inputs = {with_heads(unscaled(net_[scores_].inputs[0])),
                        to.transpose(with_heads(unscaled(net_[scores_].inputs[1])), {0, 1, 3, 2}),
                        with_heads(product.inputs[1])};
    const std::optional<double> scale = plain_scale();
    attention.attributes = {
        {"causal", "no"}, {"scale", early_scale * scale.value_or(1)}, {"empty_is_nan", empty_is_nan_}};
    if (!scale) {
      attention.function = adjustment();
      for (const int extra : extras_) attention.inputs.push_back(to.renamed(extra));
    }
    for (const int id : inside_)
      attention.origins.insert(attention.origins.end(), net_[id].origins.begin(), net_[id].origins.end());
    return to.reshape(to.add(std::move(attention)), product.shape);
  }

 private:
  /// Whether it only moves between f32 and the products' type, as the kernel does in its own way.
  [[nodiscard]] bool is_own_cast(int id) const {
    return uses_.is_map(id, "cast") && is_float(net_[net_[id].inputs[0]].dtype) &&
           (net_[id].dtype == f32 || net_[id].dtype == net_[result_].dtype);
  }

  /// Passes over casts, and over the `select(isnan(p), 0, p)` that clears a row with no key.
  int without_wrapping(int id) {
    for (; inside_.size() < most_adjustments; id = net_[id].inputs.back()) {
      const std::vector<int>& in = net_[id].inputs;
      if (uses_.is_map(id, "select") && uses_.is_map(in[0], "isnan") && net_[in[0]].inputs[0] == in[2] &&
          uses_.is_number(in[1], 0) && net_[id].shape == net_[in[2]].shape) {
        empty_is_nan_ = false;
        inside_.insert(in[0]);
      } else if (!is_own_cast(id)) {
        break;
      }
      inside_.insert(id);
    }
    return id;
  }

  /// The sum of a narrow float is taken between two casts.
  int without_cast(int id) {
    inside_.insert(id);
    return is_own_cast(id) ? net_[id].inputs[0] : id;
  }

  bool reduces_rows(int result, std::string_view op, int x) {
    const int id = without_cast(result);
    const Primitive& reduce = net_[id];
    inside_.insert(id);
    return reduce.kind == Kind::reduce && reduce.op == op && reduce.axes == std::vector{reduce.rank() - 1} &&
           (reduce.inputs[0] == x || without_cast(reduce.inputs[0]) == x);
  }

  bool find_softmax(int weights) {
    if (!uses_.is_map(weights, "div") && !uses_.is_map(weights, "mul")) return false;
    int powers = net_[weights].inputs[0];
    int total = net_[weights].inputs[1];
    if (uses_.is_map(weights, "mul")) {
      if (!uses_.is_map(powers, "exp")) std::swap(powers, total);
      if (!uses_.is_map(total, "reciprocal") &&
          !(uses_.is_map(total, "div") && uses_.is_number(net_[total].inputs[0], 1)))
        return false;
      if (net_[total].shape != net_[net_[total].inputs.back()].shape) return false;
      inside_.insert(total);
      total = net_[total].inputs.back();
    }
    if (!uses_.is_map(powers, "exp") || !reduces_rows(total, "sum", powers)) return false;
    const int shifted = net_[powers].inputs[0];
    if (!uses_.is_map(shifted, "sub")) return false;
    adjusted_ = net_[shifted].inputs[0];
    inside_.insert({weights, powers, shifted});
    return net_[adjusted_].rank() >= 2 && is_float(net_[adjusted_].dtype) &&
           reduces_rows(net_[shifted].inputs[1], "max", adjusted_);
  }

  bool find_scores() {
    std::set<int> maps;
    for (std::vector<int> open{adjusted_}; !open.empty() && maps.size() < most_adjustments;) {
      const int id = open.back();
      open.pop_back();
      if (net_[id].shape != net_[adjusted_].shape) continue;
      if (net_[id].kind == Kind::matmul) scores_ = std::max(scores_, id);
      if (net_[id].kind == Kind::map && maps.insert(id).second)
        open.insert(open.end(), net_[id].inputs.begin(), net_[id].inputs.end());
    }
    if (scores_ < 0) return false;
    steps_ = {scores_};
    const auto is_step = [&](int id) { return std::ranges::count(steps_, id) > 0; };
    for (const int id : maps) {
      if (std::ranges::none_of(net_[id].inputs, is_step)) continue;
      steps_.push_back(id);
      for (const int input : net_[id].inputs) {
        if (!is_step(input) && std::ranges::count(extras_, input) == 0) extras_.push_back(input);
      }
    }
    inside_.insert(steps_.begin(), steps_.end());
    return steps_.back() == adjusted_;
  }

  struct Scaling {
    int operand;
    double factor;
  };

  /// If it multiplies or divides by a positive number.
  [[nodiscard]] std::optional<Scaling> scaling_of(int id) const {
    const bool multiplies = uses_.is_map(id, "mul");
    if (!multiplies && !uses_.is_map(id, "div")) return std::nullopt;
    const std::vector<int>& in = net_[id].inputs;
    const int side = multiplies && net_[in[0]].is_literal() ? 0 : 1;
    if (!net_[in[side]].is_literal() || net_[in[1 - side]].shape != net_[id].shape) return std::nullopt;
    const double number = net_[in[side]].number().real();
    if (!std::isnormal(number) || number < 0) return std::nullopt;
    return Scaling{.operand = in[1 - side], .factor = multiplies ? number : 1 / number};
  }

  /// If the scores are only scaled.
  [[nodiscard]] std::optional<double> plain_scale() const {
    double scale = 1;
    for (const int id : std::span(steps_).subspan(1)) {
      if (is_own_cast(id)) continue;
      const std::optional<Scaling> scaling = scaling_of(id);
      if (!scaling) return std::nullopt;
      scale *= scaling->factor;
    }
    return scale;
  }

  /// Takes the scores and then the extras.
  [[nodiscard]] std::shared_ptr<const Function> adjustment() const {
    std::vector<int> slots{scores_};
    slots.insert(slots.end(), extras_.begin(), extras_.end());
    std::vector<std::pair<std::shared_ptr<const Function>, std::vector<int>>> calls;
    for (const int id : std::span(steps_).subspan(1)) {
      std::vector<int> operands;
      for (const int input : net_[id].inputs)
        operands.push_back(static_cast<int>(std::ranges::find(slots, input) - slots.begin()));
      calls.emplace_back(net_[id].function, operands);
      slots.push_back(id);
    }
    return std::make_shared<const Function>(Function{[calls](Tiles values) {
      for (const auto& [function, operands] : calls)
        values.push_back(function->apply(permuted(values, operands)));
      return values.back();
    }});
  }

  const Uses& uses_;
  const Net& net_;
  int result_;
  /// The first product, and what the softmax takes.
  int scores_ = -1;
  int adjusted_ = -1;
  /// From the one to the other, in order, and what they read besides.
  std::vector<int> steps_;
  std::vector<int> extras_;
  std::set<int> inside_;
  bool empty_is_nan_ = true;
};

/// (conv(x, w) + b) * s, which a batch norm makes, is conv(x, w * s) + b * s.
std::optional<int> folded_scale(const Uses& uses, Rewriter& to, int id) {
  const Net& net = uses.net;
  if (!uses.is_map(id, "mul") || !is_float(net[id].dtype)) return std::nullopt;
  const Primitive& result = net[id];
  const auto is_by_channel = [&](int operand) {
    const Primitive& x = net[operand];
    const int channel = 1 - (result.rank() - x.rank());
    return x.constant && x.dtype == result.dtype && result.rank() > 2 && channel >= 0 &&
           x.shape[channel] == result.shape[1] && product(x.shape) == result.shape[1];
  };
  // Splits a primitive's inputs into the other one and that for each channel, or gives -1.
  const auto split = [&](int binary) {
    const std::vector<int>& in = net[binary].inputs;
    if (is_by_channel(in[1])) return std::pair(in[0], in[1]);
    return is_by_channel(in[0]) ? std::pair(in[1], in[0]) : std::pair(-1, -1);
  };
  auto [conv, scale] = split(id);
  int bias = -1;
  if (conv >= 0 && uses.is_map(conv, "add") && uses.used_once(conv)) std::tie(conv, bias) = split(conv);
  if (conv < 0 || net[conv].kind != Kind::conv || !uses.used_once(conv) || net[conv].shape != result.shape ||
      net[conv].dtype != result.dtype || !net[net[conv].inputs[1]].constant) {
    return std::nullopt;
  }

  Primitive scaled = net[conv];
  Dims by_filter(result.shape.size(), 1);
  by_filter[0] = result.shape[1];
  const int weights = to.renamed(scaled.inputs[1]);
  const int factors = to.reshape(to.renamed(scale), by_filter);
  scaled.inputs = {to.renamed(scaled.inputs[0]), to.map("mul", {weights, factors}, net[scaled.inputs[1]])};
  const int y = to.add(std::move(scaled));
  if (bias < 0) return y;
  const int shift =
      to.map("mul", {to.reshape(to.renamed(bias), net[scale].shape), to.renamed(scale)}, net[scale]);
  return to.map("add", {y, shift}, result);
}

}  // namespace

Net recognise(const Net& net) {
  const Uses uses{net, net.users(), {net.outputs.begin(), net.outputs.end()}};
  return Rewriter::run(net, [&](Rewriter& to, int old, Primitive primitive) {
    if (AttentionMatch match(uses, old); match.find()) return match.add_to(to);
    const std::optional<int> folded = folded_scale(uses, to, old);
    return folded ? *folded : to.add(std::move(primitive));
  });
}

}  // namespace ckw::graph
