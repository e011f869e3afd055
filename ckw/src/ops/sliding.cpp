#include "ops/sliding.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "ops/sweep.h"

namespace ckw::ops {
namespace {

constexpr int most_spatial_axes = 3;
/// No size, stride, dilation or padding is beyond this, so that their products fit.
constexpr int largest_step = 1 << 15;
/// Larger windows are walked in a loop.
constexpr int most_unrolled_taps = 27;

/// The outputs [first, end) whose windows lie wholly inside the input.
struct Interior {
  std::int64_t first;
  std::int64_t end;
};

std::optional<Interior> interior_of(const AxisWindow& window, const Tile& input, const Tile& output) {
  if (!input.as_constant() || !output.as_constant()) return std::nullopt;
  const std::int64_t last_start =
      *input.as_constant() - 1 - (std::int64_t{window.size - 1} * window.dilation) + window.pad_before;
  const Interior interior{.first = (std::max(window.pad_before, 0) + window.stride - 1) / window.stride,
                          .end = std::min((last_start / window.stride) + 1, *output.as_constant())};
  if (last_start < 0 || interior.first >= interior.end || interior.end > max_tile_elements / 64)
    return std::nullopt;
  return interior;
}

/// On a CPU with channels last. A group takes one row, and a few columns at a time go through all the
/// channels: that reads memory in order, and the columns share the loads of weights and of overlapping
/// windows.
void slide_along_rows(KernelWriter& w, const Domain& y, const std::vector<Interior>& interiors,
                      const std::function<void(const Position&)>& body) {
  const Tile image = w.grid_index(y.dims[0]).named("image");
  const Tiles dims = spatial_dims(w, y);
  Tiles row;
  Tiles inner_row;
  Tile is_inner = w.constant(boolean, true);
  for (std::size_t axis = 0; axis + 1 < dims.size(); ++axis) {
    row.push_back(w.grid_index(dims[axis]));
    inner_row.push_back(clamp(row[axis], interiors[axis].first, interiors[axis].end - 1));
    is_inner = is_inner && inner_row[axis] == row[axis];
  }
  const auto visit = [&](Tiles spatial, const Tile& first, int size) {
    spatial.push_back(column(w.span(first, size)));
    w.loop(y.dims[1], w.target().vector_bytes / 4,
           [&](const Span& channels) { body(gathering(image, channels, spatial)); });
  };
  // Clamped coordinates let the lowering prove each tap inside. Where the last block would be short, the
  // columns are left to the edge, since an output may not be written twice.
  const Interior across = interiors.back();
  const std::int64_t length = across.end - across.first;
  const int size = static_cast<int>(std::ranges::min({6, 5, 4}, {}, [&](int n) { return length % n; }));
  const std::int64_t end = across.end - (length % size);
  w.if_(is_inner,
        [&] { w.for_(across.first, end, size, [&](const Tile& first) { visit(inner_row, first, size); }); });
  const Tile skipped = select(is_inner, w.index(end - across.first), 0);
  w.for_(0, dims.back() - skipped, [&](const Tile& edge) {
    Tiles spatial = row;
    spatial.push_back(select(edge < across.first, edge, edge + skipped));
    const auto channels =
        static_cast<int>(std::clamp<std::int64_t>(w.index(y.dims[1]).as_constant().value_or(1024), 1, 1024));
    w.loop(y.dims[1], channels, [&](const Span& all) { body(gathering(image, all, spatial)); });
  });
}

}  // namespace

Windows checked_windows(std::string_view name, int rank, const std::vector<int>& size,
                        const WindowOptions& options, Where where) {
  const int spatial = rank - leading_axes;
  if (spatial < 1 || spatial > most_spatial_axes)
    fail(where, "{}: x must have a rank from 3 to 5, not {}.", name, rank);
  const auto entry = [&](const std::vector<int>& list, std::string_view what, int axis, int least,
                         int usual) {
    if (list.empty()) return usual;
    if (std::ssize(list) != spatial || list[axis] < least || list[axis] > largest_step) {
      fail(where, "{}: {} must be {} numbers from {} to {}, not [{}].", name, what, spatial, least,
           largest_step, fmt::join(list, ", "));
    }
    return list[axis];
  };
  Windows windows;
  for (int axis = 0; axis < spatial; ++axis) {
    windows.push_back({.size = entry(size, "the window's size", axis, 1, 1),
                       .stride = entry(options.strides, "the strides", axis, 1, 1),
                       .dilation = entry(options.dilations, "the dilations", axis, 1, 1),
                       .pad_before = entry(options.pad_before, "the padding", axis, -largest_step, 0),
                       .pad_after = entry(options.pad_after, "the padding", axis, -largest_step, 0)});
  }
  return windows;
}

Windows checked_windows(KernelWriter& w, std::string_view name, const Domain& x, const Domain& y,
                        const std::vector<int>& size, const WindowOptions& options) {
  if (y.rank() != x.rank())
    fail(x.where, "{}: x and y must have one rank, from 3 to 5, but have {} and {}.", name, x.rank(),
         y.rank());
  Windows windows = checked_windows(name, x.rank(), size, options, x.where);
  w.require({w.index(x.dims[0]) == y.dims[0], x.where},
            fmt::format("{}'s x and y have one batch size", name));
  for (int axis = 0; axis < std::ssize(windows); ++axis) {
    const AxisWindow& window = windows[axis];
    const int dim = axis + leading_axes;
    const Tile count = window.output_size(w.index(x.dims[dim]));
    const std::string known = count.as_constant() ? fmt::format(", {}", *count.as_constant()) : "";
    w.require({count == y.dims[dim], x.where},
              fmt::format("axis {} of {}'s y is the number of windows that fit in x{}", dim, name, known));
  }
  return windows;
}

Tiles spatial_dims(KernelWriter& w, const Domain& domain) {
  Tiles dims;
  for (int axis = leading_axes; axis < domain.rank(); ++axis) dims.push_back(w.index(domain.dims[axis]));
  return dims;
}

Tile product_of(KernelWriter& w, const Tiles& factors) {
  Tile product = w.index(1);
  for (const Tile& factor : factors) product = product * factor;
  return product;
}

Position gathering(const Operand& first, const Operand& second, const Tiles& spatial) {
  Position at(Operands{first, second}, true);
  at.insert(at.end(), spatial.begin(), spatial.end());
  return at;
}

DType type_of(KernelWriter& w, const Input& input) {
  return read(w, input, Position(Operands(input.domain.dims.size(), w.index(0)), true)).dtype();
}

Tile is_inside(KernelWriter& w, const Domain& domain, const Position& at) {
  Tile inside = w.constant(boolean, true);
  for (int axis = leading_axes; axis < domain.rank(); ++axis)
    inside = inside && at[axis] >= 0 && at[axis] < domain.dims[axis];
  return inside;
}

Tile read(KernelWriter& w, const Input& input, const Position& at, Number fill, bool inside) {
  if (input.tensor) {
    return w.load(*input.tensor, at, {.border = inside ? Border::unchecked : Border::checked, .fill = fill},
                  input.domain.where);
  }
  const Tile values = input.source(at);
  return inside ? values : select(is_inside(w, input.domain, at), values, w.constant(values.dtype(), fill));
}

Source source_of(KernelWriter& w, const Input& input) {
  return input.tensor ? from(w, *input.tensor, input.domain.where) : input.source;
}

Sink sink_of(KernelWriter& w, const Output& output, bool inside) {
  if (!output.tensor) return inside && output.inside ? output.inside : output.sink;
  return [&w, &output, inside](const Position& at, const Tile& values) {
    w.store(*output.tensor, at, {values, output.domain.where},
            {.border = inside ? Border::unchecked : Border::checked});
  };
}

Tiles under_tap(const Windows& windows, const Position& at, const Tiles& tap) {
  Tiles under;
  for (std::size_t axis = 0; axis < tap.size(); ++axis)
    under.push_back(windows[axis].input(at[axis + leading_axes], tap[axis]));
  return under;
}

Tile fold_taps(KernelWriter& w, const Windows& windows, const Position& at, const Tile& initial,
               const TapStep& step) {
  Tiles sizes;
  for (const AxisWindow& window : windows) sizes.push_back(w.index(window.size));
  const Tile count = product_of(w, sizes);
  if (const std::int64_t taps = count.as_constant().value_or(0); taps <= most_unrolled_taps) {
    Tile running = initial;
    for (int tap = 0; tap < taps; ++tap) running = step(running, unflatten(w.index(tap), sizes));
    return running;
  }
  Tile whole_block = initial;
  for (const Operand& entry : at) whole_block = select(entry < 0, initial, whole_block);
  const Var running = w.var("running", whole_block);
  w.for_(0, count, [&](const Tile& tap) { running.set(step(running, unflatten(tap.named("tap"), sizes))); });
  return running;
}

void slide(KernelWriter& w, const Domain& x, const Domain& y, const Windows& windows,
           const std::function<void(const Position&)>& body) {
  std::vector<Interior> interiors;
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    const std::optional<Interior> interior =
        interior_of(windows[axis], spatial_dims(w, x)[axis], spatial_dims(w, y)[axis]);
    if (interior) interiors.push_back(*interior);
  }
  if (w.target().cpu && y.order.back() == 1 && !windows.empty() && interiors.size() == windows.size()) {
    slide_along_rows(w, y, interiors, body);
    return;
  }
  const Sweep sweep(w, y, {});
  Position at(Operands(), true);
  for (int axis = 0; axis < y.rank(); ++axis) at.emplace_back(sweep.coordinates(sweep.result(), axis));
  body(at);
}

}  // namespace ckw::ops
