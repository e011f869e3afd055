#include "lower/pixels.h"

#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/address.h"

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

/// Whether the bytes just past these pixels lie within the tensor, because a later row of it does.
Expr has_later_row(Lowering& l, int tensor, std::span<const Expr> coordinates) {
  Expr later = l.b.constant(boolean, false);
  for (int axis = 0; axis + 1 < std::ssize(coordinates); ++axis) {
    if (coordinates[axis].lanes() > 1) continue;
    const Expr steps_on = l.arguments.stride(tensor, axis) > 1;
    later = later | (steps_on & (coordinates[axis] + 1 < l.arguments.dim(tensor, axis)));
  }
  return later;
}

/// Channel c of each lane's pixel is in bits [8 c, 8 c + 8).
Expr load_words(Lowering& l, const tir::Op& op, std::span<const Expr> coordinates, Expr mask) {
  const int tensor = op.get<tir::Access>().tensor;
  const Expr channels = l.arguments.dim(tensor, static_cast<int>(coordinates.size()) - 1);
  // What all lanes share goes into a pointer, so that rows share each lane's own offset.
  std::vector<Expr> shared(coordinates.size(), l.b.index(0));
  std::vector<Expr> own = shared;
  for (std::size_t axis = 0; axis + 1 < coordinates.size(); ++axis) {
    (coordinates[axis].lanes() == 1 ? shared : own)[axis] = coordinates[axis];
  }
  const kir::Buffer data =
      l.b.pointer("pixel_row", l.arguments.data(tensor), element_index(l, tensor, shared));
  const Expr index = element_index(l, tensor, own);

  const kir::Variable words = l.b.variable("pixels", l.b.splat(l.b.constant(u32, 0), index.lanes()));
  const auto by_words = [&] {
    std::vector<Expr> lanes;
    for (int lane = 0; lane < index.lanes(); ++lane) {
      const std::array pixel{l.b.address(data, l.b.extract(index, lane))};
      lanes.push_back(l.b.call(word_helper(op.type.dtype), pixel, kir::Type{.dtype = u32}));
    }
    l.b.assign(words, l.b.pack(lanes));
  };
  const auto by_bytes = [&] {
    l.b.for_("channel", l.b.index(0), channels, l.b.index(1), 1, [&](Expr channel) {
      const Expr bytes = l.b.cast(l.b.cast(l.b.load(data, index + channel, mask), u8), u32);
      const Expr shifted = bytes << l.b.cast(channel * 8, u32);
      l.b.assign(words, l.b.read(words) | shifted);
    });
  };
  const Expr room = has_later_row(l, tensor, coordinates);
  l.b.if_(mask & (room | eq(channels, word_bytes)), by_words, by_bytes);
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

Expr load_channel(Lowering& l, Id load, const Position& position, std::span<const Expr> coordinates,
                  Expr mask) {
  const tir::Op& op = l.program[load];
  Slot& slot = l.slots[load];
  PerAxis<Expr> pixel = position.coordinates;
  pixel[channel_axis(l, load)] = {};
  if (slot.words_visit != position.visit || slot.words.coordinates != pixel) {
    slot.words = {pixel, load_words(l, op, coordinates, mask)};
    slot.words_visit = position.visit;
  }
  const Expr shift = l.b.cast(coordinates.back() * 8, u32);
  return l.b.cast((slot.words.value >> shift) & 255, op.type.dtype);
}

}  // namespace ckw::lower
