#include "lower/images.h"

#include <algorithm>

#include "core/fail.h"
#include "core/images.h"
#include "lower/arithmetic.h"
#include "lower/nest.h"

namespace ckw::lower {
namespace {

kir::Helper read_helper() {
  return {.name = "ckw_read_texel", .text = R"(__constant sampler_t ckw_sampler =
    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

static inline float4 ckw_read_texel(__read_only image2d_t image, int x, int y) {
  return read_imagef(image, ckw_sampler, (int2)(x, y));
}
)"};
}

kir::Helper write_helper() {
  return {
      .name = "ckw_write_texel",
      .text =
          R"(static inline void ckw_write_texel(__write_only image2d_t image, int x, int y, float4 value) {
  write_imagef(image, (int2)(x, y), value);
}
)"};
}

/// Elements' places in the image: `column` counts elements, not texels.
struct Places {
  Expr column;
  Expr row;

  [[nodiscard]] int lanes() const { return std::max(column.lanes(), row.lanes()); }

  [[nodiscard]] Places part(int first, int count) const {
    const Expr part_column = column.builder->extract(column, first, count);
    return {part_column, row.builder->extract(row, first, count)};
  }

  [[nodiscard]] bool are_texels() const {
    if (lanes() < texel_elements) return false;
    const Places first = part(0, 1);
    return first.column.facts().multiple_of(texel_elements) && column == lanes_from(first.column, lanes()) &&
           row.builder->splat(row, lanes()) == row.builder->splat(first.row, lanes());
  }
};

Places places_of(Lowering& l, const tir::Op& access, std::span<const Expr> coordinates) {
  const auto rank = static_cast<int>(coordinates.size());
  Places places{l.b.index(0), l.b.index(0)};
  for (int axis = 0; axis < rank; ++axis) {
    Expr& sum = axis < first_image_row_axis(rank) ? places.row : places.column;
    if (!sum.is(0)) sum = sum * l.arguments.dim(access.get<tir::Access>().tensor, axis);
    sum = sum + coordinates[axis];
  }
  return places;
}

/// The image, and the texel that holds a scalar place.
std::vector<Expr> texel_arguments(Lowering& l, const tir::Op& access, const Places& place) {
  const Expr image = l.b.address(l.arguments.buffer(access.get<tir::Access>().tensor), l.b.index(0));
  const Expr x = l.b.cast(place.column / texel_elements, i32);
  return {image, x, l.b.cast(place.row, i32)};
}

Expr read_texel(Lowering& l, const tir::Op& access, const Places& place) {
  const Expr texel = l.b.call_pure(read_helper(), {f32, texel_elements}, texel_arguments(l, access, place));
  return l.b.suggest_name(texel, l.program.tensor_of(access).parameter.name + "_texel");
}

Expr read_element(Lowering& l, const tir::Op& access, const Places& place) {
  const Expr texel = read_texel(l, access, place);
  Expr element = l.b.extract(texel, 0);
  for (int lane = 1; lane < texel_elements; ++lane) {
    const Expr here = eq(place.column % texel_elements, lane);
    element = select(here, l.b.extract(texel, lane), element);
  }
  return element;
}

[[noreturn]] void refuse_part_of_texel(const Lowering& l, const tir::Op& access) {
  fail(access.where,
       "store: '{}' is an image, which is written in whole texels. Along its last axis, store a span whose "
       "origin, size and limit are known to be multiples of 4, with one mask for each 4 elements. A "
       "Distribution must deal that axis out in runs of a multiple of 4.",
       l.program.tensor_of(access).parameter.name);
}

}  // namespace

Expr read_image(Lowering& l, const tir::Op& access, std::span<const Expr> coordinates) {
  const Places places = places_of(l, access, coordinates);
  const bool whole = places.are_texels();
  std::vector<Expr> parts;
  for (int lane = 0; lane < places.lanes(); lane += whole ? texel_elements : 1) {
    parts.push_back((whole ? read_texel : read_element)(l, access, places.part(lane, 1)));
  }
  return convert(l.b, l.b.pack(parts), access.type.dtype);
}

void write_image(Lowering& l, const tir::Op& access, std::span<const Expr> coordinates, Expr value,
                 Expr mask) {
  const Places places = places_of(l, access, coordinates);
  if (!places.are_texels()) refuse_part_of_texel(l, access);
  const Expr floats = convert(l.b, value, f32);
  if (!mask) mask = l.b.constant(boolean, true);
  for (int lane = 0; lane < places.lanes(); lane += texel_elements) {
    const Expr wanted = l.b.extract(mask, lane);
    if (l.b.extract(mask, lane, texel_elements) != l.b.splat(wanted, texel_elements))
      refuse_part_of_texel(l, access);
    std::vector<Expr> arguments = texel_arguments(l, access, places.part(lane, 1));
    arguments.push_back(l.b.extract(floats, lane, texel_elements));
    l.b.if_(wanted, [&] { l.b.call(write_helper(), arguments); });
  }
}

int image_access_width(Lowering& l, const tir::Op& access, std::span<const Expr> coordinates) {
  return places_of(l, access, coordinates).are_texels() ? texel_elements : 1;
}

}  // namespace ckw::lower
