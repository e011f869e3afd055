// Accesses to tensors: where each goes, how it is made, and its entry in the report.
#include <fmt/core.h>

#include <algorithm>

#include "core/carriers.h"
#include "core/images.h"
#include "lower/access_patterns.h"
#include "lower/address.h"
#include "lower/borders.h"
#include "lower/elements.h"
#include "lower/images.h"
#include "lower/lowering.h"
#include "lower/pixels.h"

namespace ckw::lower {
namespace {

/// An access's operands at one position.
struct Request {
  std::vector<Expr> coordinates;
  Expr mask;
};

Request request_at(Lowering& l, Id id, const Point& position) {
  const tir::Op& op = l.program[id];
  const tir::AccessOperands operands(l.program, op);
  const auto rank = static_cast<int>(operands.coordinates.size());
  Request request{.coordinates = std::vector<Expr>(rank),
                  .mask = l.arguments.exists(op.get<tir::Access>().tensor)};
  if (operands.mask != none) request.mask = request.mask & evaluate_operand(l, id, rank, position);
  for (int axis = 0; axis < rank; ++axis) request.coordinates[axis] = evaluate_operand(l, id, axis, position);
  return request;
}

/// With `interior`, a vector is not remapped: that becomes the condition under which it need not be.
Location locate(Lowering& l, const tir::Op& op, Request request, Expr* interior = nullptr) {
  const auto& access = op.get<tir::Access>();
  Expr mask = request.mask;
  for (int axis = 0; axis < std::ssize(request.coordinates); ++axis) {
    Expr& coordinate = request.coordinates[axis];
    const Expr within = access.border[axis] == Border::unchecked ? Expr() : inside(l, op, axis, coordinate);
    if (!access.border.remaps(axis)) {
      if (within) mask = mask & within;
    } else if (interior != nullptr && coordinate.lanes() > 1) {
      *interior = *interior & within;
    } else if (!within.is(1)) {
      coordinate = remap(access.border[axis], coordinate, l.arguments.dim(access.tensor, axis));
      mask = mask & has_elements(l, access.tensor, axis);
    }
    coordinate = l.b.cast(coordinate, idx);
  }
  const Expr index = element_index(l, access.tensor, request.coordinates);
  return {.buffer = l.arguments.data(access.tensor),
          .coordinates = std::move(request.coordinates),
          .index = index,
          .mask = mask.is(1) ? Expr() : mask};
}

Elements elements_at(const tir::Op& op, const Location& location) {
  const auto& access = op.get<tir::Access>();
  return {access.tensor, access.word, location.coordinates, location.index, location.mask};
}

bool on_image(const Lowering& l, const tir::Op& op) {
  return is_image(l.program.tensor_of(op).parameter.spec, l.program.target);
}

int access_width(Lowering& l, const tir::Op& op, const Location& location) {
  return on_image(l, op) ? image_access_width(l, op, location.coordinates)
                         : elements_at_once(l, elements_at(op, location));
}

std::string why_narrow(const Lowering& l, const tir::Op& op) {
  const TensorSpec& spec = l.program.tensor_of(op).parameter.spec;
  if (spec.dtype == u24 || is_128_bit(spec.dtype)) return "each element is moved in parts";
  if (spec.contiguous_axis() < 0) return "no stride is known to be one element";
  if (!is_plain_window(l.program, op)) return "its positions are not known to be neighbours";
  if (l.program.target.language == Language::cuda) {
    return "its rows are not known to be aligned to 16 bytes (say so with multiple_of), or the tile's layout "
           "runs another way";
  }
  return "the tile's layout runs along another axis";
}

Expr operand_after_mask(Lowering& l, Id id, int place, const Point& position) {
  return evaluate_operand(l, id, l.program.tensor_of(l.program[id]).parameter.spec.rank() + place, position);
}

bool is_one_channel(Lowering& l, Id id, const Location& location) {
  const int tensor = l.program[id].get<tir::Access>().tensor;
  if (std::ranges::count(l.word_tensors, tensor) == 0 || location.index.lanes() == 1 ||
      channel_axis(l, id) < 0)
    return false;
  const Expr channel = location.coordinates.back();
  const Expr channels = l.arguments.dim(tensor, static_cast<int>(location.coordinates.size()) - 1);
  return channel.constant() && (channel >= 0).is(1) && (channel < channels).is(1);
}

/// `fill` may be unset if there is no mask.
Expr read(Lowering& l, Id id, const Point& position, const Location& location, Expr fill) {
  const tir::Op& op = l.program[id];
  report(l, id, location, location.index.lanes());
  if (!location.mask) fill = {};
  if (!on_image(l, op) && !is_one_channel(l, id, location)) {
    return load_elements(l, elements_at(op, location), fill);
  }
  const Expr mask = location.mask ? location.mask : l.b.constant(boolean, true);
  if (!on_image(l, op)) {
    // Lanes that are left out hold 0 already.
    const Expr channel = load_channel(l, id, position, location.coordinates, mask);
    return fill && !fill.is(0) ? select(mask, channel, fill) : channel;
  }
  const Expr value = read_image(l, op, location.coordinates);
  return fill ? select(mask, value, fill) : value;
}

}  // namespace

Location locate(Lowering& l, Id id, const Point& position) {
  return locate(l, l.program[id], request_at(l, id, position));
}

void report(Lowering& l, Id id, const Location& location, int lanes) {
  const tir::Op& op = l.program[id];
  const int width = access_width(l, op, location);
  // The widest version of an access is built first.
  if (l.slots[id].access < 0 && width == 1 && lanes > 1) {
    l.kernel.report.slow_paths.push_back(
        fmt::format("'{}' is {} one element at a time: {}.", l.program.tensor_of(op).parameter.name,
                    op.kind == Kind::load ? "read" : "written", why_narrow(l, op)));
  }
  report_access(l, id, width, l.masked || location.mask);
}

void report_access(Lowering& l, Id id, int width, bool masked) {
  const tir::Op& op = l.program[id];
  std::vector<Report::Access>& accesses = l.kernel.report.accesses;
  int& entry = l.slots[id].access;
  if (entry < 0) {
    entry = static_cast<int>(accesses.size());
    accesses.push_back({.tensor = l.program.tensor_of(op).parameter.name, .writes = op.kind != Kind::load});
  }
  accesses[entry].vector_width = std::max(accesses[entry].vector_width, width);
  accesses[entry].masked = accesses[entry].masked || masked;
}

Expr load(Lowering& l, Id id, const Point& position) {
  const tir::Op& op = l.program[id];
  Request request = request_at(l, id, position);
  if (!op.get<tir::Access>().border.remaps()) {
    const Location location = locate(l, op, std::move(request));
    return read(l, id, position, location, location.mask ? operand_after_mask(l, id, 1, position) : Expr());
  }

  const Expr fill = operand_after_mask(l, id, 1, position);
  Expr interior = l.b.constant(boolean, true);
  const Location direct = locate(l, op, request, &interior);
  if (interior.is(1)) return read(l, id, position, direct, fill);
  if (access_width(l, op, direct) == 1 || is_one_channel(l, id, direct))
    return read(l, id, position, locate(l, op, std::move(request)), fill);
  // Only a vector that crosses an edge is gathered.
  const int lanes = direct.index.lanes();
  const kir::Variable value = l.b.variable(name_of(l, id), l.b.splat(l.b.constant(op.type.dtype, 0), lanes));
  l.b.if_(
      interior, [&] { l.b.assign(value, read(l, id, position, direct, fill)); },
      [&] { l.b.assign(value, read(l, id, position, locate(l, op, request), fill)); });
  return l.b.read(value);
}

void store(Lowering& l, Id id, const Point& position, Expr value) {
  check_whole_bytes(l, id);
  Location location = locate(l, id, position);
  // Lanes that go to one element still each bring their own value and mask.
  location.index =
      l.b.splat(location.index,
                std::max({location.index.lanes(), value.lanes(), location.mask ? location.mask.lanes() : 1}));
  report(l, id, location, location.index.lanes());
  if (on_image(l, l.program[id])) {
    write_image(l, l.program[id], location.coordinates, value, location.mask);
    return;
  }
  store_elements(l, elements_at(l.program[id], location), value);
  const auto& access = l.program[id].get<tir::Access>();
  if (access.zero_padding) zero_padding(l, access.tensor, access.word, location.coordinates, location.mask);
}

Expr atomic(Lowering& l, Id id, const Point& position) {
  const tir::Op& op = l.program[id];
  const Location location = locate(l, id, position);
  report(l, id, location, 1);
  const bool compares = tir::AccessOperands(l.program, op).expected != none;
  const Expr value = operand_after_mask(l, id, 1, position);
  const Expr expected = compares ? operand_after_mask(l, id, 2, position) : Expr();
  const kir::Atomic kind =
      compares ? kir::Atomic::compare_exchange : static_cast<kir::Atomic>(op.get<tir::Access>().atomic);
  if (!location.mask) return l.b.atomic(kind, location.buffer, location.index, value, expected);
  const kir::Variable old = l.b.variable("old", l.b.constant(op.type.dtype, 0));
  l.b.if_(location.mask,
          [&] { l.b.assign(old, l.b.atomic(kind, location.buffer, location.index, value, expected)); });
  return l.b.read(old);
}

bool writes_in_any_order(const tir::Program& program, const Plan& plan, Id access) {
  return program[access].kind == Kind::atomic && plan[access].uses == 0 &&
         program[access].get<tir::Access>().atomic != Atomic::exchange;
}

void announce(Lowering& l, Id nest) {
  if (l.plan.threads == 1) return;
  const auto in_memory = [&](Id id) {
    return l.program[id].kind == Kind::stage && l.plan[id].feed != Feed::fragments;
  };
  std::vector<MemoryUse> uses;
  for (const Reach& reach : l.plan[nest].reaches) {
    if (in_memory(reach.value)) uses.push_back({.buffer = l.slots[reach.value].buffer});
  }
  const tir::Op& op = l.program[nest];
  if (in_memory(nest)) uses.push_back({.buffer = l.slots[nest].buffer, .mode = MemoryUse::Mode::write});
  if (const auto* access = std::get_if<tir::Access>(&op.attribute);
      access != nullptr && op.type.scope == Scope::group && l.ordered[access->tensor]) {
    const MemoryUse::Mode writing =
        writes_in_any_order(l.program, l.plan, nest) ? MemoryUse::Mode::atomic : MemoryUse::Mode::write;
    uses.push_back({.buffer = l.arguments.buffer(access->tensor),
                    .mode = op.kind == Kind::load ? MemoryUse::Mode::read : writing,
                    .disjoint_access = op.type.single() || visits_once(l.program, nest, false) ? nest : none,
                    .atomic_kind = static_cast<int>(access->atomic)});
  }
  l.shared.before(uses);
}

}  // namespace ckw::lower
