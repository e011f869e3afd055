// The definitions of matrix products, attention and sliding windows.
#include <algorithm>
#include <cmath>

#include "graph/definitions.h"

namespace ckw::graph::test {
namespace {

/// A factor may have been scaled, and rounded again.
Bounded total_of(const Sum& sum, DType dtype) { return sum.total(dtype, roundoff(dtype)); }

/// Both factors have rank 2 or more.
Estimate product_of(const Estimate& a, const Estimate& b, bool transpose_a, bool transpose_b, DType dtype) {
  const auto batch = [](const Estimate& x) { return Estimate{x.dtype, {x.dims.begin(), x.dims.end() - 2}}; };
  Extents dims = broadcast_dims({batch(a), batch(b)});
  const std::size_t row = dims.size();
  const std::size_t column = row + 1;
  dims.push_back(a.dims[a.rank() - (transpose_a ? 1 : 2)]);
  dims.push_back(b.dims[b.rank() - (transpose_b ? 2 : 1)]);
  const std::int64_t depth = a.dims[a.rank() - (transpose_a ? 2 : 1)];
  return tabulate(dtype, dims, [&](const Extents& index) {
    Extents left = index;
    Extents right = index;
    left[transpose_a ? column : row] = index[row];
    right[transpose_b ? row : column] = index[column];
    Sum sum;
    for (std::int64_t k = 0; k < depth; ++k) {
      left[transpose_a ? row : column] = right[transpose_b ? column : row] = k;
      sum.add(a.at(left), b.at(right));
    }
    return total_of(sum, dtype);
  });
}

Estimates matmul_of(const Call& call) {
  const Estimate& a = call.inputs[0];
  const Estimate& b = call.inputs[1];
  Estimate y = product_of(a.rank() == 1 ? with_dims(a, {1, a.dims[0]}) : a,
                          b.rank() == 1 ? with_dims(b, {b.dims[0], 1}) : b, call.flag("transpose_a", false),
                          call.flag("transpose_b", false), call.dtype);
  if (a.rank() == 1) y.dims.erase(y.dims.end() - 2);
  if (b.rank() == 1) y.dims.pop_back();
  return {y};
}

Estimate with_heads(const Estimate& x, std::int64_t heads) {
  return tabulate(x.dtype, {x.dims[0], heads, x.dims[2], x.dims[3]}, [&](Extents index) {
    index[1] /= heads / x.dims[1];
    return x.at(index);
  });
}

Estimate masked(const Call& call, const Estimate& scores) {
  const std::string causal = call.text("causal", "no");
  const std::int64_t ahead = causal == "to_last" ? scores.dims[3] - scores.dims[2] : 0;
  const Estimate mask = call.inputs.size() > 3 ? call.inputs[3] : number(0);
  const Estimate shifted = is_float(mask.dtype)
                               ? compute("add", scores.dtype, {scores, mask})
                               : compute("select", scores.dtype, {mask, scores, number(-HUGE_VALL)});
  return tabulate(scores.dtype, scores.dims, [&](const Extents& index) {
    return causal != "no" && index[3] > index[2] + ahead ? Bounded{-HUGE_VALL} : shifted.at(index);
  });
}

Estimates attention_of(const Call& call) {
  const Estimate& q = call.inputs[0];
  const DType wide = compute_type(call.dtype);
  const double given = call.real("scale", 0);
  const Estimate scale = number(given != 0 ? given : 1 / std::sqrt(q.dims[3]));
  const Estimate products = product_of(q, with_heads(call.inputs[1], q.dims[1]), false, true, wide);
  const Estimate scores = masked(call, compute("mul", wide, {products, scale}));
  Estimate weights = softmax_of(scores, 3);
  // So a query that sees no key gives zeros.
  for (std::size_t i = 0; i < scores.elements.size(); ++i) {
    if (scores.elements[i].value == -HUGE_VALL) weights.elements[i] = {0, scores.elements[i].error};
  }
  return {product_of(weights, with_heads(call.inputs[2], q.dims[1]), false, false, call.dtype)};
}

/// Each list has an entry for each spatial axis.
struct Window {
  Window(const Call& call, Extents taps)
      : size(std::move(taps)),
        strides(call.list("strides", Extents(size.size(), 1))),
        dilations(call.list("dilations", Extents(size.size(), 1))),
        before(call.list("pad_before", Extents(size.size(), 0))),
        after(call.list("pad_after", Extents(size.size(), 0))) {}

  /// What one window covers, less the padding.
  [[nodiscard]] std::int64_t reach(std::size_t axis) const {
    return ((size[axis] - 1) * dilations[axis]) + 1 - before[axis] - after[axis];
  }

  [[nodiscard]] Extents result_dims(Extents dims, std::int64_t channels) const {
    dims[1] = channels;
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
      std::int64_t& dim = dims[axis + 2];
      dim = dim < reach(axis) ? 0 : ((dim - reach(axis)) / strides[axis]) + 1;
    }
    return dims;
  }

  /// Visits each tap of the window at `index` that falls inside `dims`, with where it falls. Both positions
  /// have the two leading axes too.
  void slide(const Extents& index, const Extents& dims,
             const std::function<void(Extents& tap, Extents& under)>& visit) const {
    Extents under = index;
    Extents whole_tap(index.size());
    for_each_index(size, [&](const Extents& tap) {
      for (std::size_t axis = 0; axis < size.size(); ++axis) {
        const std::int64_t at =
            (index[axis + 2] * strides[axis]) + (tap[axis] * dilations[axis]) - before[axis];
        if (at < 0 || at >= dims[axis + 2]) return;
        under[axis + 2] = at;
        whole_tap[axis + 2] = tap[axis];
      }
      visit(whole_tap, under);
    });
  }

  Extents size;
  Extents strides;
  Extents dilations;
  Extents before;
  Extents after;
};

Estimates with_bias(const Call& call, const Extents& dims, std::vector<Sum>& sums) {
  return {tabulate(call.dtype, dims, [&](const Extents& index) {
    Sum& sum = sums[flat_index(index, dims)];
    if (call.inputs.size() > 2) sum.add(call.inputs[2].elements.at(index[1]));
    // Winograd's transforms round more often, and values that are larger than the terms.
    return sum.total(call.dtype, roundoff(call.dtype) + (64 * roundoff(compute_type(call.dtype))));
  })};
}

Estimates convolution(const Call& call) {
  const Estimate& x = call.inputs[0];
  const Estimate& weights = call.inputs[1];
  const Window window(call, {weights.dims.begin() + 2, weights.dims.end()});
  const Extents dims = window.result_dims(x.dims, weights.dims[0]);
  const std::int64_t filters_in_group = weights.dims[0] / call.integer("groups", 1);
  std::vector<Sum> sums;
  for_each_index(dims, [&](const Extents& index) {
    Sum& sum = sums.emplace_back();
    window.slide(index, x.dims, [&](Extents& tap, Extents& under) {
      tap[0] = index[1];
      for (tap[1] = 0; tap[1] < weights.dims[1]; ++tap[1]) {
        under[1] = (index[1] / filters_in_group * weights.dims[1]) + tap[1];
        sum.add(x.at(under), weights.at(tap));
      }
    });
  });
  return with_bias(call, dims, sums);
}

/// Each element of x adds a multiple of the weights to the result.
Estimates transposed_convolution(const Call& call) {
  const Estimate& x = call.inputs[0];
  const Estimate& weights = call.inputs[1];
  const Window window(call, {weights.dims.begin() + 2, weights.dims.end()});
  const std::int64_t groups = call.integer("groups", 1);
  const Extents extra = call.list("output_padding", Extents(window.size.size(), 0));
  Extents dims{x.dims[0], weights.dims[1] * groups};
  for (std::size_t axis = 0; axis < extra.size(); ++axis) {
    const std::int64_t dim =
        ((x.dims[axis + 2] - 1) * window.strides[axis]) + window.reach(axis) + extra[axis];
    dims.push_back(std::max<std::int64_t>(dim, 0));
  }
  std::vector<Sum> sums(count_of(dims));
  for_each_index(x.dims, [&](const Extents& index) {
    window.slide(index, dims, [&](Extents& tap, Extents& under) {
      tap[0] = index[1];
      for (tap[1] = 0; tap[1] < weights.dims[1]; ++tap[1]) {
        under[1] = (index[1] / (x.dims[1] / groups) * weights.dims[1]) + tap[1];
        sums[flat_index(under, dims)].add(x.at(index), weights.at(tap));
      }
    });
  });
  return with_bias(call, dims, sums);
}

Bounded pooled(const Call& call, const std::vector<Bounded>& line) {
  if (call.node.op == "max_pool") return extreme(line, call.dtype, true);
  const bool l2 = call.node.op == "l2_pool";
  const DType wide = compute_type(call.dtype);
  Sum sum;
  for (const Bounded& x : line) sum.add(x, l2 ? x : Bounded{1});
  const Estimate total{wide, {}, {sum.total(wide)}};
  const std::int64_t count =
      call.flag("count_padding", false) ? count_of(call.list("size")) : std::ssize(line);
  return (l2 ? compute("sqrt", call.dtype, {total}) : compute("div", call.dtype, {total, number(count)}))
      .elements[0];
}

Estimates pooling(const Call& call) {
  const Estimate& x = call.inputs[0];
  const Window window(call, call.list("size"));
  return {tabulate(call.dtype, window.result_dims(x.dims, x.dims[1]), [&](const Extents& index) {
    std::vector<Bounded> line;
    window.slide(index, x.dims, [&](Extents&, Extents& under) { line.push_back(x.at(under)); });
    return pooled(call, line);
  })};
}

}  // namespace

void define_products(Definitions& all) {
  all["matmul"] = matmul_of;
  all["attention"] = attention_of;
  all["conv"] = convolution;
  all["conv_transpose"] = transposed_convolution;
  all["max_pool"] = all["average_pool"] = all["l2_pool"] = pooling;
}

}  // namespace ckw::graph::test
