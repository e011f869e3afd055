// Reductions, searches and running sums along axes.
#include <limits>

#include "ckw/ops/rows.h"
#include "core/fail.h"
#include "ops/covering.h"
#include "ops/softmax.h"

namespace ckw::ops {
namespace {

Tile reduced(const Sweep& sweep, Reduction kind, const Source& x, Where where) {
  const auto squares = [&](const Position& at) {
    const Tile values = x(at);
    // Narrow integers would wrap before they are summed.
    const Tile wide = cast(values, reduce_sum(expand(values, 0), 0).dtype());
    return wide * wide;
  };
  switch (kind) {
    case Reduction::sum: return sweep.fold(sum_fold, x);
    case Reduction::mean: return sweep.fold(sum_fold, x) / sweep.count();
    case Reduction::product: return sweep.fold(product_fold, x);
    case Reduction::min: return sweep.fold(min_fold, x);
    case Reduction::max: return sweep.fold(max_fold, x);
    case Reduction::l1: return sweep.fold(sum_fold, [&](const Position& at) { return abs(x(at)); });
    case Reduction::l2: return sqrt(sweep.fold(sum_fold, squares));
    case Reduction::sum_of_squares: return sweep.fold(sum_fold, squares);
    case Reduction::log_sum_exp: break;
  }
  const Exponentials row =
      exponentials(sweep, sweep.kept(x), float_type(sweep.type_of(x), "log_sum_exp", where));
  return select(isinf(row.peak), row.peak, row.peak + log(row.total));
}

/// Whether two values have one place in an order that treats NaN as a value.
Tile ties(const Tile& a, const Tile& b) {
  return is_float(a.dtype()) ? a == b || (isnan(a) && isnan(b)) : a == b;
}

/// Finds, again and again, the best element that comes after the one found last.
class Search {
 public:
  Search(const Sweep& sweep, Source x, int axis, bool largest)
      : sweep_(sweep),
        x_(std::move(x)),
        axis_(axis),
        largest_(largest),
        fold_(largest ? max_fold : min_fold) {}

  struct Found {
    Tile value;
    Tile index;
  };

  /// `last` is null for the first.
  [[nodiscard]] Found next(const Found* last) const {
    const Tile value = sweep_.fold(fold_, [&](const Position& at) {
      const Tile values = x_(at);
      return last == nullptr ? values
                             : select(follows(at, values, *last), values, fold_.identity(values.dtype()));
    });
    const Tile index = sweep_.fold(min_fold, [&](const Position& at) {
      const Tile values = x_(at);
      const Tile chosen =
          last == nullptr ? ties(values, value) : ties(values, value) && follows(at, values, *last);
      return select(chosen, positions(at), highest(i32));
    });
    return {.value = value, .index = index};
  }

 private:
  [[nodiscard]] Tile positions(const Position& at) const { return cast(sweep_.coordinates(at, axis_), i32); }

  [[nodiscard]] Tile follows(const Position& at, const Tile& values, const Found& last) const {
    Tile worse = largest_ ? values < last.value : values > last.value;
    if (is_float(values.dtype())) worse = worse || (isnan(last.value) && !isnan(values));
    return worse || (ties(values, last.value) && positions(at) > last.index);
  }

  const Sweep& sweep_;
  Source x_;
  int axis_;
  bool largest_;
  const Fold& fold_;
};

void search(KernelWriter& w, std::string_view name, const Domain& domain, const Operand& k, const Source& x,
            const Sink& values, const Sink& indices, const TopKOptions& options) {
  const int axis = domain.axis(options.axis, name);
  const Tile count = w.index(k);
  const Tile length = w.index(domain.dims[axis]);
  w.require({count >= 0 && count <= length, domain.where},
            fmt::format("{}'s axis has as many elements as are asked for", name));
  w.require({length <= max_narrow_index, domain.where}, fmt::format("{}'s axis is shorter than 2^31", name));
  Operands found_dims = domain.dims;
  found_dims[axis] = count;
  Sweep sweep(w, domain, {axis});
  sweep.specialise([&] {
    const Search searcher(sweep, sweep.kept(sweep.reading(x)), axis, options.largest);
    const auto emit = [&](const Operand& place, const Search::Found& found) {
      Position at = sweep.result();
      at[axis] = w.span(place, 1);
      if (values) sweep.writing(covering(w, values, found_dims))(at, found.value);
      if (indices) sweep.writing(covering(w, indices, found_dims))(at, cast(found.index, idx));
    };
    const Search::Found first = searcher.next(nullptr);
    if (count.as_constant() == 1) {
      emit(0, first);
      return;
    }
    const Var value = w.var("value", first.value);
    const Var index = w.var("index", first.index);
    w.for_(0, count, [&](const Tile& place) {
      const Search::Found last{.value = value, .index = index};
      emit(place, last);
      w.if_(place + 1 < count, [&] {
        const Search::Found found = searcher.next(&last);
        value.set(found.value);
        index.set(found.index);
      });
    });
  });
}

}  // namespace

void reduce(KernelWriter& w, Reduction kind, const Domain& domain, const std::vector<int>& axes,
            const Source& x, const Sink& out, ReducedAxes reduced_axes) {
  const std::vector<int> checked = distinct_axes(domain, axes, "reduce");
  Sweep sweep(w, domain, checked);
  const Sink sink = sweep.writing(reduced_axes == ReducedAxes::kept ? out : without_axes(out, checked));
  sweep.specialise([&] { sink(sweep.result(), reduced(sweep, kind, sweep.reading(x), domain.where)); });
}

void top_k(KernelWriter& w, const Domain& domain, const Operand& k, const Source& x, const Sink& values,
           const Sink& indices, const TopKOptions& options) {
  search(w, "top_k", domain, k, x, values, indices, options);
}

void argmax(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis) {
  search(w, "argmax", domain, 1, x, {}, out, {.axis = axis, .largest = true});
}

void argmin(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis) {
  search(w, "argmin", domain, 1, x, {}, out, {.axis = axis, .largest = false});
}

void cumsum(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out,
            const CumsumOptions& options) {
  const int axis = domain.axis(options.axis, "cumsum");
  Sweep sweep(w, domain, {axis});
  // The element `lag` steps before each position, in the direction of the sum.
  const auto located = [&](Position at, int lag) {
    if (lag > 0) at[axis] = max(at[axis] - lag, 0);
    if (options.reverse) at[axis] = w.index(domain.dims[axis]) - 1 - at[axis];
    return at;
  };
  const Source source = sweep.reading([&](const Position& at) {
    return covering(w, x, domain.dims)(located(at, options.exclusive ? 1 : 0));
  });
  const Sink sink = sweep.writing(covering(w, out, domain.dims));
  const auto terms = [&](const Position& at) {
    return options.exclusive ? select(sweep.coordinates(at, axis) > 0, source(at), 0) : source(at);
  };
  sweep.specialise([&] {
    if (sweep.whole()) {
      sweep.walk(
          [&](const Position& at) { sink(located(at, 0), ckw::cumsum(terms(at), sweep.tile_axis(axis))); });
      return;
    }
    const Var carry = sweep.state("carry", reduce_sum(source(sweep.result()), 0).dtype(), 0);
    sweep.walk([&](const Position& at) {
      const Tile values = terms(at);
      sink(located(at, 0), carry + ckw::cumsum(values, sweep.tile_axis(axis)));
      carry += sweep.fold(sum_fold, values);
    });
  });
}

}  // namespace ckw::ops
