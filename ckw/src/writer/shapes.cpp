// Records the operations that rearrange a tile or deal it between threads.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "ckw/tile_ops.h"
#include "ir/host_value.h"
#include "writer/call.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;
using tir::none;

std::vector<int> all_axes(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// How many elements of a slice exist, if `bound` of the `length` along its axis do.
Id slice_bound(Call& call, Id bound, int length, Id first, int size) {
  const Id zero = call.constant(idx, 0);
  const Id all = call.constant(idx, size);
  const Id left = call.map(Opcode::max, {call.map(Opcode::sub, {bound, first}), zero});
  const Id count = call.map(Opcode::min, {left, all});
  if (tir::constant_value(call.program(), first)) return count;
  // Outside the tile an edge element repeats, whether it exists or not.
  const Id has_last = call.map(Opcode::eq, {bound, call.constant(idx, length)});
  const Id has_first = call.map(Opcode::gt, {bound, zero});
  return call.map(Opcode::select, {has_last, all, call.map(Opcode::select, {has_first, count, zero})});
}

Id sliced(Call& call, Id value, int axis, const Operand& start, int size) {
  tir::Type result = call.type(value);
  const Id first = call.position(start, "start");
  const std::int64_t known = tir::constant_value(call.program(), first).value_or(0);
  if (size < 1 || known < 0 || known > result.shape[axis] - size) {
    call.fail("{} elements from position {} of axis {} do not lie in {}.", size, known, axis,
              call.describe(value));
  }
  if (result.shape[axis] == 1) return value;
  if (Id& bound = result.bounds[axis]; bound != none)
    bound = slice_bound(call, bound, result.shape[axis], first, size);
  result.shape[axis] = size;
  return call.add({.kind = Kind::slice, .type = result, .operands = {value, first}, .attribute = axis});
}

Id padded(Call& call, Id value, Number fill) {
  tir::Type result = call.type(value);
  if (!result.bounded()) return value;
  result.bounds.fill(none);
  return call.add(
      {.kind = Kind::pad, .type = result, .operands = {value, call.constant(result.dtype, fill)}});
}

/// With an entry for every axis. A piece of this size is `run` times something along each.
Distribution completed(const Call& call, Distribution distribution, Id value) {
  const auto rank = static_cast<std::size_t>(call.type(value).rank);
  for (std::vector<int>* entries : {&distribution.threads, &distribution.run}) {
    if (entries->empty()) entries->resize(rank, 1);
    const bool in_range =
        std::ranges::all_of(*entries, [](int n) { return n > 0 && n <= max_tile_elements; });
    if (entries->size() != rank || !in_range) {
      call.fail("the distribution needs a positive number for each axis of {}, but has [{}].",
                call.describe(value), fmt::join(*entries, ", "));
    }
  }
  return distribution;
}

void check_divides(const Call& call, Id value, int axis, std::int64_t divisor) {
  if (call.type(value).shape[axis] % divisor != 0) {
    call.fail("axis {} of {} must be a multiple of {} for this distribution.", axis, call.describe(value),
              divisor);
  }
}

Tile shuffled(Call& call, Id value, Id lane, int width) {
  call.need_whole_group();
  value = padded(call, value, 0);
  tir::Type result = call.type(value);
  result.scope = Scope::thread;
  return call.tile(
      call.add({.kind = Kind::shuffle, .type = result, .operands = {value, lane}, .attribute = width}));
}

}  // namespace

Tile index(const Span& span, Where where) {
  Call call("index", span.handle(), where);
  const Id id = call.use(span.handle());
  const tir::SpanInfo info = call.program()[id].get<tir::SpanInfo>();
  tir::Type result{.scope = call.program().options.scope, .rank = 1};
  result.shape[0] = info.size;
  if (!info.full) result.bounds[0] = id;
  return call.tile(
      call.add({.kind = Kind::index, .type = result, .operands = {call.program()[id].operands[0], id}}));
}

Tile transpose(const Operand& x) {
  Call call("transpose", x);
  const Id value = call.value(x);
  std::vector<int> order = all_axes(call.type(value).rank);
  if (order.size() < 2)
    call.fail("{} has fewer than two axes. For [n] as [n, 1], use column.", call.describe(value));
  std::swap(order[order.size() - 2], order.back());
  return call.tile(call.with_axes(value, order));
}

Tile permute(const Operand& x, const std::vector<int>& order) {
  Call call("permute", x);
  const Id value = call.value(x);
  const int rank = call.type(value).rank;
  std::vector<int> axes = order;
  for (int& axis : axes) axis = call.axis(axis, rank);
  if (!std::ranges::is_permutation(axes, all_axes(rank))) {
    call.fail("[{}] does not name each axis of {} once.", fmt::join(order, ", "), call.describe(value));
  }
  return call.tile(call.with_axes(value, axes));
}

Tile expand(const Operand& x, int axis) {
  Call call("expand", x);
  const Id value = call.value(x);
  std::vector<int> order = all_axes(call.type(value).rank);
  order.insert(order.begin() + call.axis(axis, call.type(value).rank + 1), -1);
  return call.tile(call.with_axes(value, order));
}

Tile squeeze(const Operand& x, int axis) {
  Call call("squeeze", x);
  const Id value = call.value(x);
  axis = call.axis(axis, call.type(value).rank);
  if (call.type(value).shape[axis] != 1)
    call.fail("axis {} of {} is not of size 1.", axis, call.describe(value));
  std::vector<int> order = all_axes(call.type(value).rank);
  order.erase(order.begin() + axis);
  return call.tile(call.with_axes(value, order));
}

Tile column(const Operand& x) {
  Call call("column", x);
  const Id value = call.value(x);
  if (call.type(value).rank != 1) call.fail("it takes a tile with one axis, not {}.", call.describe(value));
  return call.tile(call.with_axes(value, std::array{0, -1}));
}

Tile broadcast(const Operand& x, const Operands& shape) {
  Call call("broadcast", x);
  const Id value = call.value(x);
  const tir::Type result = call.broadcast_to(call.shaped(call.dtype(value), shape), value);
  return call.tile(call.add({.kind = Kind::broadcast, .type = result, .operands = {value}}));
}

Tile slice(const Operand& x, int axis, const Operand& start, int size) {
  Call call("slice", x);
  const Id value = call.value(x);
  return call.tile(sliced(call, value, call.axis(axis, call.type(value).rank), start, size));
}

Tile at(const Operand& x, const Operands& position) {
  Call call("at", x);
  Id value = call.value(x);
  std::vector<int> kept = all_axes(call.type(value).rank);
  if (position.size() > kept.size()) call.fail("{} has no {} axes.", call.describe(value), position.size());
  for (int axis = 0; axis < std::ssize(position); ++axis)
    value = sliced(call, value, axis, position[axis], 1);
  return call.tile(call.with_axes(value, std::span(kept).subspan(position.size())));
}

Tile fill_missing(const Operand& x, Number value) {
  Call call("fill_missing", x);
  return call.tile(padded(call, call.value(x), value));
}

Tile local(const Operand& x, const Distribution& distribution) {
  Call call("local", x);
  const Id value = padded(call, call.value(x), 0);
  tir::Type result = call.type(value);
  if (result.scope == Scope::thread) {
    if (!distribution.threads.empty()) call.fail("{} is a thread's own already.", call.describe(value));
    return call.tile(value);
  }
  result.scope = Scope::thread;
  if (result.single())
    return call.tile(call.add({.kind = Kind::broadcast, .type = result, .operands = {value}}));

  const Distribution dealt = completed(call, distribution, value);
  for (int axis = 0; axis < result.rank; ++axis) {
    check_divides(call, value, axis, std::int64_t{dealt.threads[axis]} * dealt.run[axis]);
    result.shape[axis] /= dealt.threads[axis];
  }
  return call.tile(call.add({.kind = Kind::local, .type = result, .operands = {value}, .attribute = dealt}));
}

Tile assemble(const Operand& piece, const Distribution& distribution) {
  Call call("assemble", piece);
  Id value = padded(call, call.value(piece), 0);
  if (call.type(value).rank == 0) value = call.with_axes(value, std::vector(distribution.threads.size(), -1));
  tir::Type result = call.type(value);
  if (result.scope == Scope::group && !result.single())
    call.fail("{} is a group tile already.", call.describe(value));
  call.need_whole_group();
  const Distribution dealt = completed(call, distribution, value);
  result.scope = Scope::group;
  for (int axis = 0; axis < result.rank; ++axis) {
    check_divides(call, value, axis, dealt.run[axis]);
    const std::int64_t size = std::int64_t{result.shape[axis]} * dealt.threads[axis];
    if (size > max_tile_elements) call.fail("a tile has at most {} elements.", max_tile_elements);
    result.shape[axis] = static_cast<int>(size);
  }
  if (result.single()) call.fail("the distribution must name more than one thread.");
  return call.tile(
      call.add({.kind = Kind::assemble, .type = result, .operands = {value}, .attribute = dealt}));
}

Tile shuffle(const Operand& x, const Operand& lane, int width) {
  Call call("shuffle", std::array{&x, &lane});
  if (width < 1) call.fail("the width must be positive, not {}.", width);
  const Id value = call.value(x);
  return shuffled(call, value, call.position(lane, "lane"), width);
}

Tile shuffle_xor(const Operand& x, int mask) {
  Call call("shuffle_xor", x);
  const int most = call.program().target.max_threads;
  if (mask < 0 || mask >= most) call.fail("the mask must be from 0 to {}, not {}.", most - 1, mask);
  const Id self = call.add({.kind = Kind::thread_id, .type = {.scope = Scope::thread}});
  const Id lane = call.map(Opcode::bit_xor, {self, call.constant(idx, mask)});
  return shuffled(call, call.value(x), lane,
                  static_cast<int>(std::bit_ceil(static_cast<unsigned>(mask) + 1)));
}

}  // namespace ckw
