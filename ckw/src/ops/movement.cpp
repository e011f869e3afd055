#include "ckw/ops/movement.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "ops/covering.h"
#include "ops/sweep.h"

namespace ckw::ops {
namespace {

void check_entries(std::string_view name, std::size_t given, std::size_t rank, Where where) {
  if (given != rank) fail(where, "{}: it has {} entries for {} axes.", name, given, rank);
}

Tile as_index(KernelWriter& w, const Operand& entry) { return entry.literal ? w.index(entry) : entry.tile; }

/// Gives each part its own groups, and calls `move` with a block's position in its part and in the whole.
template <typename Callback, typename Move>
void for_each_part(KernelWriter& w, std::string_view name, const Domain& domain, int axis,
                   const std::vector<Part<Callback>>& parts, const Move& move) {
  axis = domain.axis(axis, name);
  if (parts.empty()) fail(domain.where, "{}: there are no parts.", name);
  Tile total = w.index(0);
  Tile longest = w.index(0);
  for (const Part<Callback>& part : parts) {
    total = total + part.size;
    longest = max(longest, part.size);
  }
  w.require({total == domain.dims[axis], domain.where},
            fmt::format("the parts of {} add up to the whole", name));

  // A group takes the same block of every part that reaches so far.
  Domain covered = domain;
  covered.dims[axis] = longest;
  const Sweep sweep(w, covered, {});
  Tile start = w.index(0);
  for (const Part<Callback>& part : parts) {
    Position own = sweep.result();
    const Tile& origin = sweep.origin(axis);
    w.if_(origin < part.size, [&] {
      if (sweep.size(axis) > 0) own[axis] = w.span(origin, sweep.size(axis), part.size);
      Position whole = own;
      whole[axis] = start + own[axis];
      covered.dims[axis] = part.size;
      move(covering(w, part.callback, covered.dims), own, whole);
    });
    start = start + part.size;
  }
}

/// The coordinates of a block's elements in `tensor`, with `indices` in place of those along `axis`.
Operands indexed(KernelWriter& w, const Tensor& tensor, const Position& at, int axis, const Tile& indices) {
  Operands coordinates;
  for (int other = 0; other < std::ssize(at); ++other) coordinates.emplace_back(coordinate(w, at, other));
  coordinates[axis] = select(indices < 0, indices + tensor.dim(axis), indices);
  return coordinates;
}

}  // namespace

Source transposed(Source x, std::vector<int> order, Where where) {
  return [x = std::move(x), order = std::move(order), where](const Position& at) {
    check_entries("transpose", distinct_axes(Domain(at, where), order, "transpose").size(), at.size(), where);
    Position source = at;
    for (std::size_t axis = 0; axis < at.size(); ++axis)
      source[(order[axis] + at.size()) % at.size()] = at[axis];
    std::vector<int> tile_order;
    for (const int given : order) {
      const int axis = given < 0 ? given + static_cast<int>(at.size()) : given;
      for (int made = tile_axes(source, axis); made < tile_axes(source, axis + 1); ++made)
        tile_order.push_back(made);
    }
    return permute(with_rank(x(source), tile_order.size()), tile_order);
  };
}

void transpose(KernelWriter& w, const Domain& domain, const std::vector<int>& order, const Source& x,
               const Sink& out) {
  check_entries("transpose", distinct_axes(domain, order, "transpose").size(), domain.dims.size(),
                domain.where);
  Operands dims;
  int read_along = 0;
  for (const int axis : order) {
    if (domain.axis(axis, "transpose") == domain.order.back()) read_along = static_cast<int>(dims.size());
    dims.push_back(domain.dims[domain.axis(axis, "transpose")]);
  }
  Domain result(dims, domain.where);
  const bool crosses = read_along < result.rank() - 1;
  if (crosses)
    std::rotate(result.order.begin() + read_along, result.order.begin() + read_along + 1,
                result.order.end() - 1);
  const Position at = Sweep(w, result, {}, crosses).result();
  out(at, transposed(x, order, domain.where)(at));
}

Source sliced(KernelWriter& w, Source x, Operands starts, Operands steps, Where where) {
  return [&w, x = std::move(x), starts = std::move(starts), steps = std::move(steps), where](Position at) {
    check_entries("slice", starts.size(), at.size(), where);
    if (!steps.empty()) check_entries("slice", steps.size(), at.size(), where);
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      if (!steps.empty() && w.index(steps[axis]).as_constant() != 1)
        at[axis] = as_index(w, at[axis]) * steps[axis];
      if (w.index(starts[axis]).as_constant() != 0) at[axis] = as_index(w, at[axis]) + starts[axis];
    }
    return x(at);
  };
}

Source padded(KernelWriter& w, const Tensor& x, Operands before, AccessOptions options, Where where) {
  for (Operand& amount : before) amount = -w.index(amount);
  const Source load = [&w, x, options = std::move(options), where](const Position& at) {
    return w.load(x, at, options, where);
  };
  return sliced(w, load, std::move(before), {}, where);
}

void concat(KernelWriter& w, const Domain& domain, int axis, const std::vector<Part<Source>>& parts,
            const Sink& out) {
  const Sink result = covering(w, out, domain.dims);
  for_each_part(
      w, "concat", domain, axis, parts,
      [&](const Source& part, const Position& own, const Position& whole) { result(whole, part(own)); });
}

void split(KernelWriter& w, const Domain& domain, int axis, const Source& x,
           const std::vector<Part<Sink>>& parts) {
  const Source source = covering(w, x, domain.dims);
  for_each_part(
      w, "split", domain, axis, parts,
      [&](const Sink& part, const Position& own, const Position& whole) { part(own, source(whole)); });
}

Source gathered(KernelWriter& w, const Tensor& x, int axis, Source indices, int index_rank, Where where) {
  axis = Domain(x, where).axis(axis, "gather");
  return [&w, x, axis, indices = std::move(indices), index_rank, where](Position at) {
    if (index_rank < 0 || std::ssize(at) != x.rank() - 1 + index_rank) {
      fail(where, "gather: indices of rank {} in {} do not give rank {}.", index_rank, to_string(x.spec()),
           at.size());
    }
    const Position within(at.begin() + axis, at.begin() + axis + index_rank);
    const Tile picked = with_rank(indices(within), tile_axes(within, index_rank));
    at.erase(at.begin() + axis, at.begin() + axis + index_rank);
    at.insert(at.begin() + axis, select(picked < 0, picked + x.dim(axis), picked));
    return w.load(x, at, {}, where);
  };
}

Source gathered_elements(KernelWriter& w, const Tensor& x, int axis, Source indices, Where where) {
  axis = Domain(x, where).axis(axis, "gather_elements");
  return [&w, x, axis, indices = std::move(indices), where](const Position& at) {
    check_entries("gather_elements", at.size(), x.rank(), where);
    return w.gather(x, indexed(w, x, at, axis, indices(at)), {}, where);
  };
}

void scatter_elements(KernelWriter& w, const Domain& domain, const Tensor& y, int axis, const Source& indices,
                      const Source& updates, std::optional<Atomic> combine) {
  axis = domain.axis(axis, "scatter_elements");
  check_entries("scatter_elements", domain.dims.size(), y.rank(), domain.where);
  for_each_block(w, domain, [&](const Position& at) {
    const Operands position = indexed(w, y, at, axis, indices(at));
    if (combine) {
      w.atomic(*combine, y, position, {updates(at), domain.where});
    } else {
      w.scatter(y, position, {updates(at), domain.where});
    }
  });
}

Tile quantize(const Operand& x, const Operand& scale, const Operand& zero_point, DType type) {
  return cast(rint(x / scale) + zero_point, type);
}

Tile dequantize(const Operand& q, const Operand& scale, const Operand& zero_point) {
  return (cast(q, f32) - zero_point) * scale;
}

}  // namespace ckw::ops
