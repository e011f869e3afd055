#include "lower/pixels.h"

#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/address.h"
#include "lower/nest.h"

namespace ckw::lower {
namespace {

constexpr int word_bytes = 4;

kir::Helper word_helper(DType dtype) {
  const std::string name = dtype == u8 ? "ckw_load_word" : "ckw_load_word_of_chars";
  return {
      .name = name,
      .text = "static inline uint " + name + "(__global const " + (dtype == u8 ? "uchar" : "char") + R"(* p) {
  struct __attribute__((packed)) unaligned { uint word; };
  return ((__global const struct unaligned*)p)->word;
}
)"};
}

/// The axis whose neighbours make room around a pixel: the rows of an image.
int row_axis(int rank) { return std::max(rank - 3, 0); }

/// The bytes of a word that are not the pixel's.
int slack_of(const TensorSpec& spec) {
  return word_bytes - static_cast<int>(spec.dims.back().value.value_or(0));
}

/// How far before a pixel its word starts. The slack lies behind it, except in the row that is last in
/// memory.
Expr word_lead(Lowering& l, int tensor, std::span<const Expr> coordinates) {
  const TensorSpec& spec = l.program.declarations[tensor].parameter.spec;
  const int axis = row_axis(spec.rank());
  const Expr last = l.arguments.dim(tensor, axis) - 1;
  const Expr last_in_memory = select(l.arguments.stride(tensor, axis) >= 0, last, 0);
  return select(eq(coordinates[axis], last_in_memory), l.b.index(slack_of(spec)), 0);
}

/// A CPU's own prefetcher cannot tell which row a list names next, so this asks for it.
void prefetch_later_row(Lowering& l, Id load, Point position, std::span<const Expr> coordinates) {
  constexpr int rows_ahead = 2;
  const tir::Op& op = l.program[load];
  const int axis = row_axis(static_cast<int>(coordinates.size()));
  const auto [rows, along] = tir::under_axes(l.program, op.operands[axis]);
  if (coordinates[axis].lanes() > 1 || l.plan[rows].home != Home::registers || along < 0) return;
  const int tile_axis = tir::operand_axes(l.program, op, axis)[along];
  if (tile_axis < 0) return;
  position.coordinates[tile_axis] = position.registers[tile_axis] =
      min(position.coordinates[tile_axis] + rows_ahead, count_along(l, op.type, tile_axis) - 1);
  std::vector<Expr> first;
  first.reserve(coordinates.size());
  for (const Expr coordinate : coordinates) first.push_back(l.b.extract(coordinate, 0));
  first[axis] = l.b.cast(evaluate_operand(l, load, axis, position), idx);
  const int tensor = op.get<tir::Access>().tensor;
  l.b.prefetch(l.arguments.data(tensor), element_index(l, tensor, first));
}

/// Channel c of each lane's pixel is in bits [8 c, 8 c + 8).
Expr load_words(Lowering& l, const tir::Op& op, std::span<const Expr> coordinates, Expr mask) {
  const int tensor = op.get<tir::Access>().tensor;
  // What all lanes share goes into a pointer, so that rows share each lane's own offset.
  std::vector<Expr> shared(coordinates.size(), l.b.index(0));
  std::vector<Expr> own = shared;
  for (std::size_t axis = 0; axis + 1 < coordinates.size(); ++axis) {
    (coordinates[axis].lanes() == 1 ? shared : own)[axis] = coordinates[axis];
  }
  const Expr start = element_index(l, tensor, shared);
  const Expr index = element_index(l, tensor, own);

  const auto whole = [&] {
    const Expr lead = l.b.suggest_name(word_lead(l, tensor, coordinates), "lead");
    const bool uniform = lead.lanes() == 1;
    const kir::Buffer row =
        l.b.pointer("pixel_row", l.arguments.data(tensor), uniform ? start - lead : start);
    const Expr offsets = uniform ? index : index - lead;
    std::vector<Expr> lanes;
    for (int lane = 0; lane < index.lanes(); ++lane) {
      const std::array pixel{l.b.address(row, l.b.extract(offsets, lane))};
      lanes.push_back(l.b.call(word_helper(op.type.dtype), pixel, kir::Type{.dtype = u32}));
    }
    const Expr words = l.b.pack(lanes);
    return l.b.suggest_name(words >> l.b.cast(lead * 8, u32), "pixels");
  };
  if (mask.is(1)) return whole();

  const kir::Variable words = l.b.variable("pixels", l.b.splat(l.b.constant(u32, 0), index.lanes()));
  const Expr channels = l.arguments.dim(tensor, static_cast<int>(coordinates.size()) - 1);
  const auto add_channel = [&](Expr channel) {
    const Expr bytes =
        l.b.cast(l.b.cast(l.b.load(l.arguments.data(tensor), start + index + channel, mask), u8), u32);
    const Expr shifted = bytes << l.b.cast(channel * 8, u32);
    l.b.assign(words, l.b.read(words) | shifted);
  };
  l.b.if_(
      mask, [&] { l.b.assign(words, whole()); },
      [&] { l.b.for_("channel", l.b.index(0), channels, l.b.index(1), 1, add_channel); });
  return l.b.read(words);
}

}  // namespace

int channel_axis(const Lowering& l, Id load) {
  const tir::Op& op = l.program[load];
  const Parameter& tensor = l.program.tensor_of(op).parameter;
  const TensorSpec& spec = tensor.spec;
  if (!l.plan.rolled || tensor.kind != Parameter::Kind::input || spec.rank() < 2) return -1;
  const std::int64_t channels = spec.dims.back().value.value_or(0);
  if ((spec.dtype != u8 && spec.dtype != i8) || channels < 2 || channels > word_bytes) return -1;
  if (!spec.blocks.empty() || spec.contiguous_axis() != spec.rank() - 1) return -1;
  if (!spec.strides.empty() && spec.strides.back().value != 1) return -1;

  const int last = spec.rank() - 1;
  const int axis = contiguous_axis(l.program, op);
  if (axis < 0 || op.type.shape[axis] > word_bytes) return -1;
  // The slots up to the rank are the coordinates and the mask.
  for (int slot = 0; slot <= spec.rank(); ++slot) {
    if (op.operands[slot] == none) continue;
    const bool varies = std::ranges::count(tir::operand_axes(l.program, op, slot), axis) > 0;
    if (varies != (slot == last)) return -1;
  }
  return l.program[op.operands[last]].type.elements() == op.type.shape[axis] ? axis : -1;
}

Expr has_room_for_words(Lowering& l, int tensor) {
  const TensorSpec& spec = l.program.declarations[tensor].parameter.spec;
  Expr room = l.b.constant(boolean, true);
  for (int axis = 0; axis < spec.rank(); ++axis) {
    const bool needs_neighbour = axis == row_axis(spec.rank()) && slack_of(spec) > 0;
    room = room & (l.arguments.dim(tensor, axis) > (needs_neighbour ? 1 : 0));
    if (!needs_neighbour) continue;
    const Expr stride = l.arguments.stride(tensor, axis);
    const Expr forward = stride >= slack_of(spec);
    room = room & (forward | (stride <= -slack_of(spec)));
  }
  return room;
}

Expr load_channel(Lowering& l, Id load, const Point& position, std::span<const Expr> coordinates, Expr mask) {
  const tir::Op& op = l.program[load];
  Slot& slot = l.slots[load];
  PerAxis<Expr> pixel = position.coordinates;
  pixel[channel_axis(l, load)] = {};
  if (slot.words_visit != position.visit || slot.words.coordinates != pixel) {
    prefetch_later_row(l, load, position, coordinates);
    slot.words = {pixel, load_words(l, op, coordinates, mask)};
    slot.words_visit = position.visit;
  }
  const Expr shift = l.b.cast(coordinates.back() * 8, u32);
  return l.b.cast((slot.words.value >> shift) & 255, op.type.dtype);
}

}  // namespace ckw::lower
