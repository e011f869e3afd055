// Softmax and its relatives.
#include "ops/softmax.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "ckw/ops/rows.h"
#include "core/fail.h"

namespace ckw::ops {

namespace {

/// exp of what is never positive, for a sum that is at least 1. On CUDA this form has a third of the
/// instructions. Its relative error grows only as the term vanishes.
Tile term(const Sweep& sweep, const Tile& x) {
  return sweep.writer().target().sm > 0 && x.dtype() == f32 ? exp2_flushed(x * std::numbers::log2e) : exp(x);
}

/// Each row's element at its label. A group with one row can ask for that alone.
Tile picked(const Sweep& sweep, const Source& values, const Source& logits, const Tile& label, int axis) {
  const Tile wanted = cast(label, i32);
  if (sweep.writer().target().cpu || std::ranges::any_of(label.shape(), [](int size) { return size > 1; })) {
    return sweep.fold(sum_fold, [&](const Position& at) {
      return select(cast(sweep.coordinates(at, axis), i32) == wanted, values(at), 0);
    });
  }
  Tile place = cast(wanted, idx);
  while (place.rank() > 0) place = squeeze(place, 0);
  Position at = sweep.result();
  at[axis] = sweep.writer().span(clamp(place, 0, sweep.count()), 1, sweep.count());
  return fill_missing(sweep.reading(logits)(at), 0);
}

}  // namespace

Exponentials exponentials(const Sweep& sweep, const Source& x, DType type, bool with_powers) {
  if (sweep.whole()) {
    const Tile peak = sweep.fold(max_fold, x);
    // Raised to a finite value, the peak of a row of -inf does not compute -inf - -inf.
    const Tile shift = max(peak, lowest(type)).named("peak");
    const Source powers = sweep.kept([&](const Position& at) { return exp(x(at) - shift).named("powers"); });
    const Source terms = [&](const Position& at) { return term(sweep, x(at) - shift); };
    return {.peak = shift, .total = sweep.fold(sum_fold, with_powers ? powers : terms), .powers = powers};
  }
  const Var peak = sweep.state("peak", type, lowest(type));
  const Var total = sweep.state("total", type, 0);
  sweep.walk([&](const Position& at) {
    const Tile values = x(at);
    const Tile next = max(peak, sweep.fold(max_fold, values)).named("next_peak");
    total.set(fma(total, exp(peak - next), sweep.fold(sum_fold, term(sweep, values - next))));
    peak.set(next);
  });
  const Tile shift = peak;
  return {.peak = shift, .total = total, .powers = [=](const Position& at) { return exp(x(at) - shift); }};
}

void softmax(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis) {
  Sweep sweep(w, domain, {domain.axis(axis, "softmax")});
  const DType type = float_type(sweep.type_of(x), "softmax", domain.where);
  sweep.specialise([&] {
    const Exponentials row = exponentials(sweep, sweep.kept(sweep.reading(x)), type, true);
    const Tile scale = (1 / row.total).named("scale");
    sweep.walk([&](const Position& at) { sweep.writing(out)(at, row.powers(at) * scale); });
  });
}

void log_softmax(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out, int axis) {
  Sweep sweep(w, domain, {domain.axis(axis, "log_softmax")});
  const DType type = float_type(sweep.type_of(x), "log_softmax", domain.where);
  sweep.specialise([&] {
    const Source values = sweep.kept(sweep.reading(x));
    const Exponentials row = exponentials(sweep, values, type);
    const Tile log_total = log(row.total).named("log_total");
    sweep.walk([&](const Position& at) { sweep.writing(out)(at, values(at) - row.peak - log_total); });
  });
}

void cross_entropy(KernelWriter& w, const Domain& domain, const Source& logits, const Source& labels,
                   const Sink& out, const CrossEntropyOptions& options) {
  const int axis = domain.axis(options.axis, "cross_entropy");
  Sweep sweep(w, domain, {axis});
  const DType type = float_type(sweep.type_of(logits), "cross_entropy", domain.where);
  sweep.specialise([&] {
    const Tile label = sweep.reading(without_axes(labels, {axis}))(sweep.result()).named("label");
    if (!is_integer(label.dtype()))
      fail(domain.where, "cross_entropy: labels are integers, not {}.", to_string(label.dtype()));
    const Tile known = label >= 0 && label < domain.dims[axis];
    const Source values = sweep.kept(sweep.reading(logits));
    const Exponentials row = exponentials(sweep, values, type);
    const Tile own = picked(sweep, values, logits, label, axis);
    const Tile loss =
        select(known, row.peak - own + log(row.total), std::numeric_limits<double>::quiet_NaN());
    sweep.writing(without_axes(out, {axis}))(
        sweep.result(), options.ignore ? select(cast(label, i64) == *options.ignore, 0, loss) : loss);
  });
}

}  // namespace ckw::ops
