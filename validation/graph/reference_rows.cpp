// The definitions of reductions, searches, scans and norms.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/definitions.h"

namespace ckw::graph::test {
namespace {

using Line = std::vector<Bounded>;

/// Replaces the elements along `axes` with the `size` that `transform` makes of them, along the first axis.
Estimate along(const Estimate& x, const Extents& axes, DType dtype, std::int64_t size,
               const std::function<Line(const Line&)>& transform) {
  Extents outer = x.dims;
  for (const std::int64_t axis : axes) outer[axis] = 1;
  std::vector<Line> lines(count_of(outer));
  for_each_index(x.dims,
                 [&](const Extents& index) { lines[flat_index(index, outer)].push_back(x.at(index)); });
  for (Line& line : lines) line = transform(line);

  Extents dims = outer;
  if (!axes.empty()) dims[axes[0]] = size;
  return tabulate(dtype, dims, [&](const Extents& index) {
    return lines[flat_index(index, outer)].at(axes.empty() ? 0 : index[axes[0]]);
  });
}

Estimate sum_of(const Estimate& x, const Extents& axes, DType dtype) {
  return along(x, axes, dtype, 1, [&](const Line& line) {
    Sum sum;
    for (const Bounded& term : line) sum.add(term);
    return Line{sum.total(dtype)};
  });
}

Estimate mean_of(const Estimate& x, const Extents& axes, DType dtype) {
  Real count = 1;
  for (const std::int64_t axis : axes) count *= x.dims[axis];
  return compute("div", dtype, {sum_of(x, axes, is_float(dtype) ? dtype : i64), number(count)});
}

Estimate product_of(const Estimate& x, const Extents& axes, DType dtype) {
  return along(x, axes, dtype, 1, [&](const Line& line) {
    Estimate total = number(1);
    for (const Bounded& factor : line) total = compute("mul", dtype, {total, {dtype, {}, {factor}}});
    // Another order rounds other partial products.
    Bounded& result = total.elements[0];
    if (std::isfinite(result.value))
      result.error += static_cast<double>(std::abs(result.value) * line.size()) * roundoff(dtype);
    return total.elements;
  });
}

Estimate extreme_of(const Estimate& x, const Extents& axes, bool greatest) {
  return along(x, axes, x.dtype, 1, [&](const Line& line) { return Line{extreme(line, x.dtype, greatest)}; });
}

/// What is taken from x to keep its exponential finite. Any number would do, so it has no error.
Estimate shift_for(const Estimate& x, const Extents& axes) {
  Estimate peak = extreme_of(x, axes, true);
  for (Bounded& element : peak.elements) element = {std::isfinite(element.value) ? element.value : 0};
  return peak;
}

Estimate log_sum_exp_of(const Estimate& x, const Extents& axes, DType dtype) {
  const Estimate shift = shift_for(x, axes);
  const Estimate total = sum_of(compute("exp", dtype, {compute("sub", dtype, {x, shift})}), axes, dtype);
  return compute("add", dtype, {compute("log", dtype, {total}), shift});
}

Estimate squares(const Estimate& x, DType dtype) { return compute("mul", dtype, {x, x}); }

Extents axes_from(int first, const Estimate& x) {
  Extents axes(x.rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Extents axes_of(const Call& call, const Extents& usual) {
  Extents axes = call.list("axes", usual);
  for (std::int64_t& axis : axes) axis += axis < 0 ? call.inputs[0].rank() : 0;
  return axes;
}

Estimate kept_or_dropped(const Call& call, const Estimate& y, const Extents& axes) {
  if (call.flag("keep_axes", true)) return y;
  Extents dims;
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) dims.push_back(y.dims[axis]);
  }
  return with_dims(y, dims);
}

/// The positions of the first `k` in order: NaN first, and ties by position.
Line ranking(const Line& line, std::int64_t k, bool greatest) {
  std::vector<std::size_t> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t i, std::size_t j) {
    const Real a = line[i].value;
    const Real b = line[j].value;
    return std::isnan(a) ? !std::isnan(b) : greatest ? a > b : a < b;
  });
  Line positions;
  bool known = true;
  for (std::int64_t place = 0; place < k; ++place) {
    if (place >= std::ssize(line)) return Line(k, {0, unknown});
    const Bounded& own = line[order[place]];
    for (std::size_t later = place + 1; later < line.size(); ++later) {
      const Bounded& other = line[order[later]];
      const double doubt = own.error + other.error;
      known = known && (doubt == 0 || std::abs(own.value - other.value) > doubt);
    }
    positions.push_back({static_cast<Real>(order[place]), known ? 0 : unknown});
  }
  return positions;
}

Estimates searched(const Call& call) {
  const Extents axes{call.axis(-1)};
  const auto first = [&](const Line& line) { return ranking(line, 1, call.node.op == "argmax"); };
  return {kept_or_dropped(call, along(call.inputs[0], axes, i64, 1, first), axes)};
}

Estimates top_k(const Call& call) {
  const Estimate& x = call.inputs[0];
  const std::int64_t k = call.integer("k");
  const auto positions = [&](const Line& line) { return ranking(line, k, call.flag("largest", true)); };
  const auto values = [&](const Line& line) {
    const double error = extreme(line, x.dtype, true).error;
    Line found = positions(line);
    for (Bounded& entry : found) entry = {line.at(static_cast<std::size_t>(entry.value)).value, error};
    return found;
  };
  return {along(x, {call.axis(-1)}, x.dtype, k, values), along(x, {call.axis(-1)}, i64, k, positions)};
}

Estimates running_sums(const Call& call) {
  const int axis = call.axis(-1);
  const bool exclusive = call.flag("exclusive", false);
  const bool reverse = call.flag("reverse", false);
  return {along(call.inputs[0], {axis}, call.dtype, call.inputs[0].dims[axis], [&](const Line& line) {
    Line sums(line.size());
    Sum sum;
    for (std::size_t step = 0; step < line.size(); ++step) {
      const std::size_t i = reverse ? line.size() - 1 - step : step;
      const Sum before = sum;
      sum.add(line[i]);
      sums[i] = (exclusive ? before : sum).total(call.dtype);
    }
    return sums;
  })};
}

Estimate inverse_deviation(const Call& call, const Estimate& variance) {
  const DType wide = compute_type(call.dtype);
  return compute("rsqrt", wide, {compute("add", wide, {variance, number(call.real("epsilon", 1e-5))})});
}

Estimate normalised(const Call& call, Estimate x, const Extents& axes) {
  const DType wide = compute_type(call.dtype);
  if (call.node.op != "rms_norm") x = compute("sub", wide, {x, mean_of(x, axes, wide)});
  return compute("mul", wide, {x, inverse_deviation(call, mean_of(squares(x, wide), axes, wide))});
}

Estimate per_channel(const Call& call, std::size_t input) {
  Extents dims(call.inputs[0].rank() - 1, 1);
  dims[0] = call.inputs[0].dims[1];
  return with_dims(call.inputs[input], dims);
}

Estimates scaled_and_shifted(const Call& call, Estimate y, bool by_channel) {
  for (std::size_t i = 1; i < call.inputs.size(); ++i) {
    y = compute(i == 1 ? "mul" : "add", compute_type(call.dtype),
                {y, by_channel ? per_channel(call, i) : call.inputs[i]});
  }
  return {held_as(y, call.dtype)};
}

Estimates layer_or_rms_norm(const Call& call) {
  return scaled_and_shifted(call, normalised(call, call.inputs[0], axes_of(call, {-1})), false);
}

Estimates group_or_instance_norm(const Call& call) {
  const Estimate& x = call.inputs[0];
  const std::int64_t groups = call.integer("groups", x.dims[1]);
  Extents dims = x.dims;
  dims[1] /= std::max<std::int64_t>(groups, 1);
  dims.insert(dims.begin() + 1, groups);
  const Estimate grouped = with_dims(x, dims);
  return scaled_and_shifted(call, with_dims(normalised(call, grouped, axes_from(2, grouped)), x.dims), true);
}

/// As a scale and a shift, which has the larger error of its two usual forms.
Estimates batch_norm(const Call& call) {
  const DType wide = compute_type(call.dtype);
  const Estimate scale =
      compute("mul", wide, {per_channel(call, 1), inverse_deviation(call, per_channel(call, 4))});
  const Estimate shift =
      compute("sub", call.dtype, {per_channel(call, 2), compute("mul", wide, {per_channel(call, 3), scale})});
  return {compute("add", call.dtype, {compute("mul", wide, {call.inputs[0], scale}), shift})};
}

}  // namespace

Estimate softmax_of(const Estimate& x, int axis, bool logarithm) {
  const DType wide = x.dtype == f64 ? f64 : f32;
  const Estimate shifted = compute("sub", wide, {x, shift_for(x, {axis})});
  const Estimate powers = compute("exp", wide, {shifted});
  const Estimate total = sum_of(powers, {axis}, wide);
  return logarithm ? compute("sub", wide, {shifted, compute("log", wide, {total})})
                   : compute("div", wide, {powers, total});
}

void define_rows(Definitions& all) {
  const auto reduction = [&](const char* name, Estimate (*reduce)(const Estimate&, const Extents&, DType)) {
    all[name] = [reduce](const Call& call) {
      const Extents axes = axes_of(call, axes_from(0, call.inputs[0]));
      const Estimate y = reduce(call.inputs[0], axes, compute_type(call.dtype));
      return Estimates{kept_or_dropped(call, y.dtype == call.dtype ? y : held_as(y, call.dtype), axes)};
    };
  };
  reduction("reduce_sum", sum_of);
  reduction("reduce_mean", mean_of);
  reduction("reduce_prod", product_of);
  reduction("reduce_log_sum_exp", log_sum_exp_of);
  reduction("reduce_min",
            [](const Estimate& x, const Extents& axes, DType) { return extreme_of(x, axes, false); });
  reduction("reduce_max",
            [](const Estimate& x, const Extents& axes, DType) { return extreme_of(x, axes, true); });
  reduction("reduce_l1", [](const Estimate& x, const Extents& axes, DType dtype) {
    return sum_of(compute("abs", dtype, {x}), axes, dtype);
  });
  reduction("reduce_sum_of_squares", [](const Estimate& x, const Extents& axes, DType dtype) {
    return sum_of(squares(x, dtype), axes, dtype);
  });
  reduction("reduce_l2", [](const Estimate& x, const Extents& axes, DType dtype) {
    return compute("sqrt", dtype, {sum_of(squares(x, dtype), axes, dtype)});
  });

  all["argmax"] = all["argmin"] = searched;
  all["top_k"] = top_k;
  all["cumsum"] = running_sums;
  all["softmax"] = all["log_softmax"] = [](const Call& call) {
    return Estimates{
        held_as(softmax_of(call.inputs[0], call.axis(-1), call.node.op != "softmax"), call.dtype)};
  };
  all["layer_norm"] = all["rms_norm"] = layer_or_rms_norm;
  all["group_norm"] = all["instance_norm"] = group_or_instance_norm;
  all["batch_norm"] = batch_norm;
}

}  // namespace ckw::graph::test
