// The grid: a launch has one dimension, so no axis has a limit of its own, and each group finds its blocks.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/host_value.h"
#include "lower/lowering.h"

namespace ckw::lower {
namespace {

/// Groups that run together cover this many block rows of a matrix product. The squarer the patch that they
/// make, the more operands they share in L2.
int rows_in_band(const tir::Program& program) {
  const double aspect =
      static_cast<double>(program.grid.back().size) / program.grid[program.grid.size() - 2].size;
  const double rows = std::clamp(std::sqrt(program.target.compute_units * aspect), 8.0, 32.0);
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows)));
}

bool wants_bands(const Lowering& l) {
  const std::vector<tir::GridAxis>& grid = l.program.grid;
  if (l.program.target.cpu || grid.size() < 2 || grid.back().size == 1 || grid[grid.size() - 2].size == 1)
    return false;
  return std::ranges::any_of(l.program.ops, [](const tir::Op& op) { return op.kind == Kind::dot; });
}

/// Extents are scalars at the top level, which may stand after code that uses the grid.
Expr early_value(Lowering& l, Id id) {
  if (tir::is_floating(l.program[id].kind) || l.slots[id].scalar) return scalar(l, id);
  for (const Id operand : l.program[id].operands) early_value(l, operand);
  return l.slots[id].scalar = compute(l, id, {});
}

std::string origin_name(const Lowering& l, int axis) {
  const auto origin = std::ranges::find_if(l.program.ops, [&](const tir::Op& op) {
    return op.kind == Kind::grid_origin && op.get<int>() == axis;
  });
  return name_of(l, static_cast<Id>(origin - l.program.ops.begin()));
}

/// Splits `work` into a block number for each axis.
std::vector<Expr> block_numbers(Lowering& l, Expr work, const std::vector<Expr>& counts) {
  std::vector<Expr> numbers(counts.size());
  auto axis = static_cast<int>(counts.size()) - 1;
  if (wants_bands(l) && !counts[axis].is(1) && !counts[axis - 1].is(1)) {
    const int band_rows = rows_in_band(l.program);
    const Expr rows = counts[axis - 1];
    const Expr columns = counts[axis];
    const Expr within = axis == 1 ? work : work % (rows * columns);
    const Expr band = l.b.suggest_name(within / (columns * band_rows) * band_rows, "band");
    const Expr height = rows.facts().multiple_of(band_rows)
                            ? l.b.index(band_rows)
                            : l.b.let("band_rows", min(rows - band, band_rows), {.min = 1});
    const Expr place = within % (columns * band_rows);
    numbers[axis - 1] = band + place % height;
    numbers[axis] = place / height;
    work = work / (rows * columns);
    axis -= 2;
  }
  for (; axis >= 0; --axis) {
    numbers[axis] = axis == 0 ? work : work % counts[axis];
    work = work / counts[axis];
  }
  return numbers;
}

/// The blocks of the whole grid, or with an axis of samples, of one sample.
HostExpr count_blocks(Lowering& l) {
  HostExpr blocks = HostExpr::constant(1);
  for (const tir::GridAxis& axis : l.program.grid) {
    if (axis.samples) continue;
    const HostExpr extent = tir::host_value(l.program, axis.extent).value_or(HostExpr());
    l.kernel.index_bounds.push_back(extent);
    blocks = std::move(blocks) * blocks_in(extent, axis.size);
  }
  if (l.program.grid.size() > 1) l.kernel.index_bounds.push_back(blocks);
  return blocks;
}

/// The last sample whose first group is not past this one. Samples without groups are thus passed over.
Expr search_sample(Lowering& l, kir::Buffer firsts, Expr group) {
  const kir::Variable low = l.b.variable("low", l.b.index(0));
  const kir::Variable high = l.b.variable("high", scalar(l, l.program.grid[0].extent));
  const auto unsettled = [&] {
    const Expr next = l.b.read(low) + 1;
    return next < l.b.read(high);
  };
  l.b.while_(unsettled, [&] {
    const Expr from = l.b.read(low);
    const Expr middle = l.b.let("middle", (from + l.b.read(high)) >> 1);
    l.b.if_(
        l.b.cast(l.b.load(firsts, middle), idx) <= group, [&] { l.b.assign(low, middle); },
        [&] { l.b.assign(high, middle); });
  });
  return l.b.read(low);
}

/// Finds this group's sample and reads its rows. Gives the group's number within the sample.
Expr enter_sample(Lowering& l, const Facts& known) {
  const Expr group = l.b.group_id({.min = 0});
  const std::int64_t each = l.kernel.groups.as_constant().value_or(0);
  const kir::Buffer firsts = each > 0 ? kir::Buffer() : l.arguments.first_groups();
  const Expr sample =
      l.b.let(origin_name(l, 0), firsts ? search_sample(l, firsts, group) : group / each, {.min = 0});
  l.grid_origins.push_back(sample);
  // In the order of their batches, since C++ leaves that of `f(xs[t], ys[t])` unspecified.
  const std::vector<tir::Declaration>& all = l.program.declarations;
  for (int batch = 0; batch < std::ssize(all); ++batch) {
    const auto own =
        std::ranges::find_if(all, [&](const tir::Declaration& d) { return d.batch == batch && !d.indirect; });
    if (own != all.end()) l.arguments.open_sample(static_cast<int>(own - all.begin()), sample);
  }
  return l.b.let("block", firsts ? group - l.b.cast(l.b.load(firsts, sample), idx) : group % each, known);
}

void set_origins(Lowering& l, Expr work, const std::vector<Expr>& counts) {
  const std::vector<tir::GridAxis>& grid = l.program.grid;
  const int first_axis = l.kernel.per_sample ? 1 : 0;
  l.grid_origins.resize(first_axis);
  const std::vector<Expr> numbers = block_numbers(l, work, counts);
  for (int axis = first_axis; axis < std::ssize(grid); ++axis) {
    const Expr blocks = counts[axis - first_axis];
    const Expr number = numbers[axis - first_axis];
    const Expr block = grid[axis].backwards ? blocks - 1 - number : number;
    Facts facts{.min = 0};
    if (const std::optional<std::int64_t> count = blocks.constant())
      facts.max = (*count - 1) * grid[axis].size;
    l.grid_origins.push_back(facts.max == 0 ? l.b.index(0)
                                            : l.b.let(origin_name(l, axis), block * grid[axis].size, facts));
  }
}

}  // namespace

Grid measure_grid(Lowering& l, bool persistent) {
  const std::vector<tir::GridAxis>& grid = l.program.grid;
  const int per_group = l.program.options.scope == Scope::thread && !grid.empty() ? l.plan.threads : 1;
  l.kernel.groups = per_group == 1 ? count_blocks(l) : blocks_in(count_blocks(l), per_group);
  l.kernel.per_sample = !grid.empty() && grid[0].samples;
  Facts known{.min = 0};
  if (const std::optional<std::int64_t> groups = l.kernel.groups.as_constant())
    known.max = std::max<std::int64_t>(*groups - 1, 0);
  Expr work = l.kernel.per_sample ? enter_sample(l, known) : l.b.group_id(known);

  const int first_axis = l.kernel.per_sample ? 1 : 0;
  Expr total = l.b.index(1);
  std::vector<Expr> counts;
  for (int axis = first_axis; axis < std::ssize(grid); ++axis) {
    // There is no launch unless every extent is positive.
    const Expr length = early_value(l, grid[axis].extent);
    const Expr count = length.constant() ? max((length + (grid[axis].size - 1)) / grid[axis].size, 1)
                                         : (length + (grid[axis].size - 1)) / grid[axis].size;
    counts.push_back(l.b.let(origin_name(l, axis) + "_blocks", count, {.min = 1}));
    total = total * counts.back();
  }
  if (per_group > 1) {
    work = l.b.suggest_name(work * per_group + l.b.thread_id(), "item");
    l.b.if_(work >= total, [&] { l.b.return_(); });
  }
  persistent = persistent && (!total.constant() || total.facts().max > l.program.target.compute_units);
  if (persistent) {
    l.kernel.groups =
        HostExpr::binary(HostExpr::Op::min, l.kernel.groups, HostExpr::leaf(HostExpr::Op::compute_units));
  }
  return {.counts = counts, .total = total, .work = work, .persistent = persistent};
}

void for_each_block(Lowering& l, const Grid& grid, const kir::Builder::Body& body) {
  if (!grid.persistent) {
    set_origins(l, grid.work, grid.counts);
    body();
    return;
  }
  l.b.for_("work", grid.work, grid.total, l.b.group_count(), 1, [&](Expr work) {
    set_origins(l, work, grid.counts);
    l.shared.repeated(body);
  });
}

}  // namespace ckw::lower
