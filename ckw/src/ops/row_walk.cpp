#include "ops/row_walk.h"

#include <algorithm>
#include <map>

#include "core/rounding.h"

namespace ckw::ops {
namespace {

/// Each column has a register for its result. Eight hide the latency of two multiply-adds a cycle.
constexpr int most_block_columns = 8;
constexpr int least_groups_per_core = 4;
/// The taps along a row are written out for each column.
constexpr int widest_window = 64;
/// The columns at a row's edges get code of their own if they and their taps are at most this many.
constexpr std::int64_t most_columns_at_edges = 48;
constexpr std::int64_t most_taps_at_edges = 1100;

class RowWalk {
 public:
  RowWalk(KernelWriter& w, const Domain& x, const Domain& y, const Windows& windows, const WindowFold& fold)
      : w_(w),
        windows_(windows),
        across_(windows.back()),
        fold_(fold),
        inputs_(spatial_dims(w, x)),
        row_(spatial_dims(w, y)),
        width_(row_.back()),
        channels_(w.index(y.dims[1]).as_constant().value_or(0)),
        lanes_(std::max(w.target().vector_bytes / std::max(size_of(fold.initial.dtype()), 4), 1)) {
    row_.pop_back();
    const Tile rows = product_of(w, row_);
    image_ = w.grid_index(y.dims[0]).named("image");
    for (Tile& axis : row_) axis = w.grid_index(axis);
    share_out_channels(rows.as_constant());
  }

  void write() {
    const std::optional<std::int64_t> width = width_.as_constant();
    const int size =
        width ? even_block(std::max<std::int64_t>(*width, 1), most_block_columns) : most_block_columns;
    // The blocks in [begin, end) are whole, and their windows lie in the input.
    const std::int64_t first_inner = divide_up(std::max(across_.pad_before, 0), across_.stride);
    AxisWindow unpadded_end = across_;
    unpadded_end.pad_after = 0;
    const Tile begin = min(round_up(first_inner, size), width_);
    const Tile end = max(min(unpadded_end.output_size(inputs_.back()), width_) / size * size, begin);
    const auto write_inner = [&] {
      if ((begin < end).as_constant() != 0)
        w_.for_(begin, end, size, [&](const Tile& first) { write_columns({first, size, true}); });
    };

    const std::optional<std::int64_t> at_edges = (width_ - (end - begin)).as_constant();
    if (width && at_edges && inputs_.back().as_constant() &&
        *at_edges <= std::min(most_columns_at_edges, most_taps_at_edges / across_.size)) {
      // With constant positions, no tap needs a test.
      const auto write_each = [&](std::int64_t first, std::int64_t last) {
        for (; first < last; first += size)
          write_columns(
              {w_.index(first), static_cast<int>(std::min<std::int64_t>(size, last - first)), false});
      };
      write_each(0, begin.as_constant().value_or(0));
      write_inner();
      write_each(end.as_constant().value_or(0), *width);
      return;
    }
    write_inner();
    w_.for_(0, width_ - (end - begin), size, [&](const Tile& edge) {
      write_columns({select(edge < begin, edge, edge + (end - begin)), size, false});
    });
  }

 private:
  struct Columns {
    Tile first;
    int count;
    /// Whether they are known to be in the output, and their windows in the input.
    bool inner;
  };

  /// Where rows are few, the channels of each are cut into parts, of a multiple of four vectors.
  void share_out_channels(std::optional<std::int64_t> rows) {
    const std::int64_t groups = std::int64_t{least_groups_per_core} * w_.target().compute_units;
    const std::int64_t wanted = divide_up(groups, std::max<std::int64_t>(rows.value_or(groups), 1));
    const std::int64_t vectors = channels_ / lanes_;
    const std::int64_t part = round_up(divide_up(vectors, wanted), 4) * lanes_;
    first_channel_ = w_.index(0);
    end_of_vectors_ = w_.index(vectors * lanes_);
    has_last_channel_ = w_.constant(boolean, true);
    if (part == 0 || part >= vectors * lanes_) return;
    first_channel_ = w_.grid_index(divide_up(vectors * lanes_, part)).named("part") * part;
    has_last_channel_ = first_channel_ + part >= end_of_vectors_;
    end_of_vectors_ = min(first_channel_ + part, end_of_vectors_);
  }

  void write_columns(const Columns& columns) {
    const auto write_span = [&](const Operand& channel, int size) {
      write_block(columns, w_.span(channel, size));
    };
    if (channels_ >= lanes_)
      w_.for_(first_channel_, end_of_vectors_, lanes_,
              [&](const Tile& channel) { write_span(channel, lanes_); });
    // A masked vector would take several times as long to run and to compile.
    if (const auto rest = static_cast<int>(channels_ % lanes_); rest > 0)
      w_.if_(has_last_channel_, [&] { write_span(channels_ - rest, rest); });
  }

  void write_block(const Columns& columns, const Span& channels) {
    struct Use {
      int column;
      int tap;
    };
    std::vector<Position> at;
    std::vector<Var> running;
    // By their input, so that each is loaded once and soon gives its register up.
    std::map<std::int64_t, std::vector<Use>> uses;
    for (int column = 0; column < columns.count; ++column) {
      Tiles spatial = row_;
      spatial.push_back(columns.first + column);
      at.push_back(gathering(image_, channels, spatial));
      running.push_back(w_.var("running", fold_.initial.dtype(), {channels}, fold_.initial));
      for (int tap = 0; tap < across_.size; ++tap)
        uses[(std::int64_t{column} * across_.stride) + (std::int64_t{tap} * across_.dilation)].push_back(
            {column, tap});
    }
    const auto if_below = [&](const Tile& position, const Tile& limit, const std::function<void()>& body) {
      const Tile is_below = position >= 0 && position < limit;
      if (columns.inner || is_below.as_constant() == 1) {
        body();
      } else if (!is_below.as_constant()) {
        w_.if_(is_below, body);
      }
    };
    const auto add_input = [&](const Tap& outer, const Tile& input, const std::vector<Use>& its_uses) {
      for (const Use& use : its_uses) {
        Tap tap{.at = at[use.column], .within = outer.within, .under = outer.under, .inside = true};
        tap.within.push_back(w_.index(use.tap));
        tap.under.push_back(input);
        running[use.column].set(fold_.step(running[use.column], tap));
      }
    };
    for_each_row_of_taps({.at = at.front()}, [&](const Tap& outer) {
      for (const auto& entry : uses) {
        const Tile input = across_.input(columns.first, 0) + entry.first;
        if_below(input, inputs_.back(), [&] { add_input(outer, input, entry.second); });
      }
    });
    for (int column = 0; column < columns.count; ++column)
      if_below(columns.first + column, width_, [&] { fold_.finish(at[column], running[column], true); });
  }

  /// Loops over the taps that lie in the input, along all axes but the last. `outer` has the axes that are
  /// done.
  void for_each_row_of_taps(const Tap& outer, const std::function<void(const Tap&)>& body) {
    const std::size_t axis = outer.within.size();
    if (axis == row_.size()) {
      body(outer);
      return;
    }
    const auto [first, end] = taps_inside(windows_[axis], row_[axis], inputs_[axis]);
    w_.for_(first, end, [&](const Tile& tap) {
      Tap inner = outer;
      inner.within.push_back(tap.named("tap"));
      inner.under.push_back(windows_[axis].input(row_[axis], tap));
      for_each_row_of_taps(inner, body);
    });
  }

  KernelWriter& w_;
  const Windows& windows_;
  const AxisWindow& across_;
  const WindowFold& fold_;
  const Tiles inputs_;
  /// The group's coordinates along all spatial axes but the last.
  Tiles row_;
  const Tile width_;
  const std::int64_t channels_;
  const int lanes_;
  Tile image_;
  /// The group's whole vectors of channels, and whether it has those that remain.
  Tile first_channel_;
  Tile end_of_vectors_;
  Tile has_last_channel_;
};

}  // namespace

bool suits_row_walk(KernelWriter& w, const Domain& y, const Windows& windows) {
  return w.target().cpu && y.order.back() == 1 && w.index(y.dims[1]).as_constant() &&
         windows.back().size <= widest_window;
}

void walk_rows(KernelWriter& w, const Domain& x, const Domain& y, const Windows& windows,
               const WindowFold& fold) {
  RowWalk(w, x, y, windows, fold).write();
}

}  // namespace ckw::ops
