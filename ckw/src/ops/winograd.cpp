// Winograd's minimal filtering, F(2x2, 3x3): y = A' [(G g G') . (B' d B)] A, for each 4 x 4 patch d of x.
//
//     B' = 1  0 -1  0      G = 1    0    0        A' = 1  1  1  0
//          0  1  1  0          1/2  1/2  1/2           0  1 -1 -1
//          0 -1  1  0          1/2 -1/2  1/2
//          0  1  0 -1          0    0    1
//
// Each of the 16 elements of the bracket is a matrix product over the channels.
#include <algorithm>

#include "core/fail.h"
#include "ops/convolution.h"
#include "ops/settings.h"
#include "ops/sweep.h"

namespace ckw::ops {
namespace {

/// With fewer channels or filters, the transforms cost what the products save.
constexpr int fewest_channels = 32;

bool is_dense_window(const ConvOptions& options) {
  const auto is_one = [](int step) { return step == 1; };
  return options.groups == 1 && std::ranges::all_of(options.window.strides, is_one) &&
         std::ranges::all_of(options.window.dilations, is_one);
}

void require_size(KernelWriter& w, const Domain& weights, int size) {
  if (weights.rank() != 4)
    fail(weights.where, "winograd: the weights must have rank 4, not {}.", weights.rank());
  w.require({w.index(weights.dims[2]) == size && w.index(weights.dims[3]) == size, weights.where},
            fmt::format("these Winograd weights are [filters, channels, {0}, {0}]", size));
}

/// A row of B' applied to `d`.
Tile transform_input(const Tile& row, const std::function<Tile(const Tile&)>& d) {
  return fma(select(row == 1, 1.0, -1.0), d(select(row == 3, row, select(row == 2, row - 1, 2))),
             d(select(row == 3, 1, row)));
}

/// An element of A'.
Tile output_weight(int output, const Tile& row) {
  return output == 0 ? select(row < 3, 1.0, 0.0) : select(row == 0, 0.0, select(row == 1, 1.0, -1.0));
}

/// G applied to three values.
Tiles transform_filter(const Tiles& g) {
  return {g[0], (g[0] + g[2] + g[1]) * 0.5, (g[0] + g[2] - g[1]) * 0.5, g[2]};
}

}  // namespace

bool prefers_winograd(const Target& target, const TensorSpec& x, const TensorSpec& weights,
                      const ConvOptions& options) {
  if (!target.cpu || x.rank() != 4 || weights.rank() != 4 || x.dtype != f32 || weights.dtype != f32)
    return false;
  const auto is_many = [&](int axis) {
    return weights.dims[axis].value.value_or(fewest_channels) >= fewest_channels;
  };
  return is_dense_window(options) && weights.dims[2].value == 3 && weights.dims[3].value == 3 &&
         x.contiguous_axis() == 1 && is_many(0) && is_many(1);
}

void winograd_weights(KernelWriter& w, const Input& weights, const Output& transformed) {
  require_size(w, weights.domain, 3);
  require_size(w, transformed.domain, 4);
  const Operands& dims = weights.domain.dims;
  w.require({w.index(dims[0]) == transformed.domain.dims[0] && w.index(dims[1]) == transformed.domain.dims[1],
             weights.domain.where},
            "Winograd's weights keep their filters and channels");
  float_type(type_of(w, weights), "winograd", weights.domain.where);
  for_each_block(w, {dims[1], dims[0]}, [&](const Position& block) {
    const auto at = [&](int row, int across) {
      return gathering(coordinate(w, block, 1), coordinate(w, block, 0), {w.index(row), w.index(across)});
    };
    std::vector<Tiles> rows;
    for (int row = 0; row < 3; ++row) {
      Tiles g;
      for (int across = 0; across < 3; ++across) g.push_back(read(w, weights, at(row, across), 0, true));
      rows.push_back(transform_filter(g));
    }
    for (int across = 0; across < 4; ++across) {
      const Tiles result = transform_filter({rows[0][across], rows[1][across], rows[2][across]});
      for (int row = 0; row < 4; ++row) sink_of(w, transformed)(at(row, across), result[row]);
    }
  });
}

void winograd_convolution(KernelWriter& w, const Input& x, const Input& transformed, const Output& y,
                          const ConvOptions& options) {
  require_size(w, transformed.domain, 4);
  if (!is_dense_window(options)) fail(x.domain.where, "winograd: it takes no stride, dilation or groups.");
  const Convolution conv = checked_convolution(w, x.domain, transformed.domain, y.domain, options, {3, 3});
  const DType type = float_type(type_of(w, x), "winograd", x.domain.where);
  const Tiles outputs = spatial_dims(w, y.domain);
  const Tiles extents{w.index(y.domain.dims[0]), (outputs[0] + 1) / 2, (outputs[1] + 1) / 2};
  const Tile patches = product_of(w, extents);
  constexpr int results = 5;
  const MatmulProblem problem{
      .m = patches.as_constant(),
      .n = conv.filters.as_constant(),
      .k = conv.channels.as_constant(),
      .dtype = type,
      .dot = options.dot,
      .a_computed = true,
      .b_packed = transformed.tensor && is_packed(w.target(), transformed.tensor->spec(), 0),
      .results = results};
  const MatmulTiling initial = w.target().cpu ? matmul_tiling(w.target(), problem) : MatmulTiling{32, 32, 16};
  const MatmulTiling tiling =
      options.tiling ? *options.tiling : chosen_tiling(options.choose, w.target(), problem, initial);
  const std::pair<Span, Span> block = declare_grid(w, {patches, conv.filters, conv.channels}, tiling);
  const Span& m = block.first;
  const Span& n = block.second;
  const Tiles patch = unflatten(column(m), extents);

  std::vector<Var> corners;
  corners.reserve(4);
  for (int corner = 0; corner < 4; ++corner) corners.push_back(w.var("corner", type, {m, n}, 0));
  w.for_(0, 16, [&](const Tile& element) {
    const Tiles place{element.named("element") / 4, element % 4};
    const Tile product = sum_of_products(
        w, m, n, w.index(1), conv.channels, tiling.k, options.dot, [&](const Tile&, const Span& k) {
          const Tile a = transform_input(place[0], [&](const Tile& down) {
            return transform_input(place[1], [&](const Tile& across) {
              return read(w, x,
                          gathering(patch[0], k,
                                    {conv.windows[0].input(2 * patch[1], down),
                                     conv.windows[1].input(2 * patch[2], across)}));
            });
          });
          return Factors{a, read(w, transformed, gathering(n, column(k), place), 0, true)};
        });
    for (int corner = 0; corner < 4; ++corner) {
      const Tile weight = output_weight(corner / 2, place[0]) * output_weight(corner % 2, place[1]);
      w.if_(weight != 0, [&] { corners[corner].set(fma(weight, product, corners[corner])); });
    }
  });
  for (int corner = 0; corner < 4; ++corner) {
    sink_of(w, y)(gathering(patch[0], n, {2 * patch[1] + (corner / 2), 2 * patch[2] + (corner % 2)}),
                  corners[corner]);
  }
}

}  // namespace ckw::ops
