#include "fuzz/arguments.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "core/blocks.h"
#include "core/carriers.h"
#include "core/rounding.h"
#include "support/array.h"

namespace ckw::fuzz {
namespace {

std::vector<std::int64_t> dims_at(const std::vector<Dim>& dims, int launch) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(dims.size());
  for (const Dim& dim : dims) sizes.push_back(dim.sizes[launch]);
  return sizes;
}

/// Something true of a stride or an offset at every launch.
Extent partly_known(Random& random, const Sizes& values) {
  if (values[0] == values[1] && !random.one_in(4)) return values[0];
  Extent extent = dynamic(random.one_in(4) ? 1 : std::max<std::int64_t>(std::gcd(values[0], values[1]), 1));
  extent.positive = std::ranges::min(values) > 0 && random.one_in(2);
  return extent;
}

std::vector<InnerBlock> random_blocks(Random& random, DType type, int rank, bool whole_units) {
  std::vector<InnerBlock> blocks;
  while (blocks.size() < 2 && random.one_in(blocks.empty() ? 4 : 2))
    blocks.push_back({.axis = random.below(rank), .size = random.pick({2, 3, 4, 4, 8})});
  if (is_nibble(type))
    blocks.push_back({.axis = whole_units ? rank - 1 : random.below(rank), .size = random.pick({2, 2, 8})});
  return blocks;
}

/// How one axis lies in memory, in bricks.
struct Spacing {
  int step = 1;
  int rounded_to = 1;
};

Spacing random_spacing(Random& random, bool written) {
  const int step = random.one_in(4) ? random.pick({-1, -1, 2, written ? 3 : 0}) : 1;
  return {.step = step, .rounded_to = random.pick({1, 1, 1, 3, 4, 8})};
}

void lay_out(Random& random, const std::vector<Dim>& dims, LayoutChoices choices, Argument& tensor) {
  TensorSpec& spec = tensor.spec;
  spec.blocks = random_blocks(random, spec.dtype, spec.rank(), choices.whole_units);
  std::vector<int> order = random.order(spec.rank());
  if (random.one_in(2)) std::ranges::sort(order);
  std::vector<Spacing> spacings;
  spacings.reserve(dims.size());
  while (spacings.size() < dims.size()) spacings.push_back(random_spacing(random, choices.written));
  const std::int64_t brick = brick_bytes(spec.dtype, spec.blocks);
  const int gap = random.pick({0, 0, 1, 4, 16});

  for (int launch = 0; launch < launches; ++launch) {
    std::vector<std::int64_t> strides(dims.size());
    std::int64_t size = brick;
    std::int64_t offset = gap * brick * (launch + 1);
    for (const int axis : std::views::reverse(order)) {
      const auto [step, rounded_to] = spacings[axis];
      const std::int64_t bricks =
          std::max<std::int64_t>(divide_up(dims[axis].sizes[launch], block_size(spec.blocks, axis)), 1);
      strides[axis] = step * size;
      if (step < 0) offset -= (bricks - 1) * strides[axis];
      if (step != 0) size *= divide_up(bricks * std::abs(step), rounded_to) * rounded_to;
    }
    tensor.descs.emplace_back(spec.dtype, dims_at(dims, launch), strides, offset, spec.blocks);
  }
  const std::vector<TensorDesc>& descs = tensor.descs;
  for (int axis = 0; axis < spec.rank(); ++axis)
    spec.strides.push_back(partly_known(random, {descs[0].strides()[axis], descs[1].strides()[axis]}));
  spec.offset = partly_known(random, {descs[0].offset(), descs[1].offset()});
}

bool can_be_image(DType type, const std::vector<Dim>& dims) {
  const auto whole_texels = [](std::int64_t size) { return size % 4 == 0; };
  const auto never_empty = [](const Dim& dim) { return std::ranges::min(dim.sizes) > 0; };
  return (type == f32 || type == f16) && !dims.empty() && std::ranges::all_of(dims, never_empty) &&
         std::ranges::all_of(dims.back().sizes, whole_texels);
}

test::Array random_array(const Argument& argument, int launch, int sample) {
  test::Array array(argument.descs[(launch + (argument.ragged ? sample : 0)) % launches]);
  const DType type = array.dtype();
  if (!argument.fixed.empty()) {
    array.set(0, argument.fixed[launch]);
    return array;
  }
  // Padding holds zeros.
  if (!array.desc().blocks().empty()) std::ranges::fill(array.bytes(), std::byte{0});
  Random random(argument.seed, launch + (sample * launches));
  // Where most are special, a reduction of floats is nearly always NaN.
  const int rarity = random.pick({1, 1, 4, 30});
  for (std::int64_t flat = 0; flat < array.size(); ++flat) {
    if (argument.tame || !random.one_in(rarity)) {
      array.set(flat, random.tame(type));
    } else if (type == boolean || random.one_in(2)) {
      array.set(flat, random.special(type));
    } else {
      // Through Number, a NaN becomes a quiet one, whose effect on a maths function is specified.
      array.set(flat, Number::from_bits(type, random.next()));
      const std::uint64_t high = random.next();
      if (is_128_bit(type)) std::memcpy(&array.bytes()[array.byte_of(flat) + 8], &high, 8);
    }
  }
  return array;
}

}  // namespace

Argument random_tensor(Random& random, DType type, const std::vector<Dim>& dims, LayoutChoices choices) {
  Argument tensor{
      .spec = {.dtype = type}, .seed = random.next(), .tame = !choices.written && random.one_in(2)};
  for (const Dim& dim : dims) tensor.spec.dims.push_back(dim.extent);
  if (!dims.empty() && random.one_in(2) && choices.strided) {
    lay_out(random, dims, choices, tensor);
    return tensor;
  }
  for (int launch = 0; launch < launches; ++launch) tensor.descs.emplace_back(type, dims_at(dims, launch));
  if (can_be_image(type, dims) && (choices.written ? choices.whole_units : random.one_in(3)))
    tensor.spec.storage = TensorStorage::image;
  return tensor;
}

void make_batch(Argument& tensor, const Sizes& samples) {
  tensor.samples = samples;
  tensor.spec.storage = TensorStorage::buffer;
  // TensorBatch::allocate moves each sample on by a multiple of 64 bytes.
  if (tensor.spec.offset.value != 0)
    tensor.spec.offset = dynamic(std::gcd(std::gcd(tensor.descs[0].offset(), tensor.descs[1].offset()), 64));
}

std::vector<test::Array> initial_data(const Argument& argument, int launch) {
  const std::int64_t count = argument.samples ? (*argument.samples)[launch] : 1;
  std::vector<test::Array> arrays;
  arrays.reserve(count);
  for (int sample = 0; sample < count; ++sample) arrays.push_back(random_array(argument, launch, sample));
  return arrays;
}

Memory elements_of(const test::Array& array) {
  const DType type = array.dtype();
  std::vector<Element> elements(array.size());
  for (std::int64_t flat = 0; Element & element : elements) {
    Wide bits = array.bits(flat);
    if (is_128_bit(type)) std::memcpy(&bits, &array.bytes()[array.byte_of(flat)], sizeof bits);
    // A boolean that is neither 0 nor 1 must not pass for one.
    element = is_float(type)
                  ? Element::exactly(Number::from_bits(type, static_cast<std::uint64_t>(bits)).real())
                  : Element::whole(bits, type == boolean ? u8 : type);
    ++flat;
  }
  return {array.dims(), std::move(elements)};
}

}  // namespace ckw::fuzz
