#include "fuzz/memory.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace ckw::fuzz {
namespace {

/// Stands for the writer of an element that several groups have written.
constexpr std::int64_t several = -2;

Wide modulo(Wide position, Wide period) { return ((position % period) + period) % period; }

/// Negative if the rule gives no element.
Wide moved_inside(Wide position, Wide dim, Border rule) {
  if (position >= 0 && position < dim) return position;
  if (rule == Border::unchecked) throw std::logic_error("an unchecked access is outside its tensor");
  if (dim == 0) return -1;
  switch (rule) {
    case Border::replicate: return position < 0 ? 0 : dim - 1;
    case Border::wrap: return modulo(position, dim);
    case Border::reflect: {
      const Wide place = modulo(position, 2 * dim);
      return std::min(place, (2 * dim) - 1 - place);
    }
    case Border::reflect101: {
      const Wide place = modulo(position, std::max<Wide>((2 * dim) - 2, 1));
      return std::min(place, (2 * dim) - 2 - place);
    }
    default: return -1;
  }
}

}  // namespace

Memory::Memory(std::vector<std::int64_t> dims, std::vector<Element> elements)
    : dims_(std::move(dims)), elements_(std::move(elements)), writers_(elements_.size()) {}

std::optional<std::int64_t> Memory::find(std::span<const Element> coordinates, const Borders& border) const {
  std::int64_t flat = 0;
  for (int axis = 0; axis < std::ssize(dims_); ++axis) {
    const Wide position = moved_inside(coordinates[axis].integer, dims_[axis], border[axis]);
    if (position < 0) return std::nullopt;
    flat = (flat * dims_[axis]) + static_cast<std::int64_t>(position);
  }
  return flat;
}

void Memory::write(std::int64_t flat, const Element& value, Turn turn) {
  const bool contested = written(flat) && writers_[flat].group != turn.group;
  const bool unordered = contested || writers_[flat].step == turn.step;
  update(flat, unordered ? either(elements_[flat], value) : value,
         {.group = contested ? several : turn.group, .step = turn.step});
}

void Memory::update(std::int64_t flat, const Element& value, Turn turn) {
  elements_[flat] = value;
  writers_[flat] = turn;
}

void Memory::forget() {
  std::ranges::fill(elements_, Element::unknown());
  std::ranges::fill(writers_, Turn{.group = several, .step = 0});
}

}  // namespace ckw::fuzz
