#include "graph/evaluator.h"

#include <algorithm>

#include "core/fail.h"

namespace ckw::graph {
namespace {

/// The tensor and the place, from the earliest reshape that strides can undo.
std::pair<Strided, const Place*> simplest_access(const Strided& strided, const Place& at) {
  std::pair best(strided, &at);
  std::optional<Strided> seen = strided;
  for (const Place* place = &at; place->parent != nullptr; place = place->parent) {
    seen = viewed(*seen, place->to_parent);
    if (!seen) break;
    if (place->to_parent.kind == Kind::reshape) best = {*seen, place->parent};
  }
  return best;
}

Border border_of(const Place& at) { return at.inside ? Border::unchecked : Border::constant; }

/// With every axis that the place's coordinates have, as `dot` needs its operands.
Tile whole_block(Tile values, const Place& at) {
  for (const Tile& coordinate : at.coordinates) {
    const Shape needed = coordinate.shape();
    const Shape given = values.shape();
    const bool covers = given.size() >= needed.size() &&
                        std::equal(needed.rbegin(), needed.rend(), given.rbegin(), std::less_equal());
    if (!covers) values = select(coordinate < 0, values, values);
  }
  return values;
}

}  // namespace

Place Evaluator::place(Dims shape, const Position& at, bool inside) {
  Place result{.shape = std::move(shape), .inside = inside};
  for (int axis = 0; axis < std::ssize(at); ++axis)
    result.coordinates.push_back(ops::coordinate(w_, at, axis));
  return result;
}

Tiles Evaluator::reshaped(const Place& from, const Dims& shape) {
  Tiles coordinates(shape.size(), w_.index(0));
  for (const AxisRun& run : matching_runs(from.shape, shape)) {
    if (run.from.empty() || run.to.empty()) continue;
    Tile flat = from.coordinates[run.from[0]];
    for (const int axis : std::span(run.from).subspan(1))
      flat = flat * arguments_.number(from.shape[axis]) + from.coordinates[axis];
    Tiles sizes;
    for (const int axis : run.to) sizes.push_back(arguments_.number(shape[axis]));
    const Tiles digits = ops::unflatten(flat, sizes);
    for (std::size_t i = 0; i < digits.size(); ++i) coordinates[run.to[i]] = digits[i];
  }
  return coordinates;
}

Tile Evaluator::is_inside(const Place& at) {
  Tile inside = at.valid ? *at.valid : w_.constant(boolean, true);
  for (std::size_t axis = 0; axis < at.shape.size(); ++axis)
    inside = inside && at.coordinates[axis] >= 0 && at.coordinates[axis] < arguments_.number(at.shape[axis]);
  return inside;
}

Place& Evaluator::forward(Place& from, const View& view, int key) {
  std::unique_ptr<Place>& place = from.viewed[key];
  if (place) return *place;
  place = std::make_unique<Place>(
      Place{.shape = view.shape, .inside = from.inside, .valid = from.valid, .parent = &from});
  place->to_parent = {.kind = view.kind, .shape = from.shape, .axes = inverse(view.axes)};
  if (view.kind == Kind::transpose) {
    place->coordinates = permuted(from.coordinates, view.axes);
    return *place;
  }
  place->coordinates = reshaped(from, view.shape);
  if (!from.inside) place->valid = is_inside(from);
  // A span along an axis of size 1 is 0 where it exists, but a store needs its shape.
  for (std::size_t axis = 0; axis < from.shape.size() && !view.shape.empty(); ++axis) {
    if (from.shape[axis] == 1 && from.coordinates[axis].rank() > 0)
      place->coordinates[0] = place->coordinates[0] + from.coordinates[axis];
  }
  return *place;
}

Place Evaluator::behind(const Primitive& view, const Place& at) {
  Place place{.shape = net_[view.inputs[0]].shape,
              .coordinates = at.coordinates,
              .inside = at.inside,
              .parent = &at,
              .to_parent = view_of(view)};
  if (view.kind == Kind::reshape) place.coordinates = reshaped(at, place.shape);
  if (view.kind == Kind::transpose) place.coordinates = permuted(at.coordinates, inverse(view.axes));
  for (std::size_t axis = 0; view.kind == Kind::slice && axis < at.shape.size(); ++axis) {
    Tile& coordinate = place.coordinates[axis];
    if (view.axes[axis] != 1) coordinate = coordinate * view.axes[axis];
    if (view.amounts[axis] != 0) coordinate = coordinate + arguments_.number(view.amounts[axis]);
  }
  return place;
}

Tile Evaluator::operand(int id, Place& at) {
  const Dims& shape = net_[id].shape;
  if (shape == at.shape || net_[id].is_literal()) return value(id, at);
  std::unique_ptr<Place>& place = at.narrowed[shape];
  if (!place) {
    place = std::make_unique<Place>(
        Place{.shape = shape,
              .coordinates = {at.coordinates.end() - std::ssize(shape), at.coordinates.end()},
              .inside = at.inside,
              .parent = &at,
              .to_parent = {.kind = Kind::broadcast, .shape = at.shape}});
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) place->coordinates[axis] = w_.index(0);
    }
  }
  return value(id, *place);
}

bool Evaluator::is_loaded(int id) const { return std::ranges::binary_search(piece_.loads, id); }

Tile Evaluator::value(int id, Place& at) {
  if (const auto found = fixed_.find(id); found != fixed_.end()) return found->second;
  if (const auto found = at.values.find(id); found != at.values.end()) return found->second;
  const Tile tile = is_loaded(id) ? load(id, at) : compute(id, at);
  return at.values[id] = tile;
}

Tile Evaluator::load(int id, const Place& at) {
  const auto [whole, place] = simplest_access(dense(net_, id), at);
  Strided strided{.base = id, .dtype = whole.dtype, .offset = whole.offset, .blocks = whole.blocks};
  Operands position;
  for (std::size_t axis = 0; axis < whole.shape.size(); ++axis) {
    // The stride of an empty tensor may be 0 too, and there the axis must stay, to mask the load.
    const bool repeats = whole.strides[axis] == 0 && product(net_[id].shape) != 0;
    if (whole.blocks.empty() && (whole.shape[axis] == 1 || repeats)) continue;
    strided.shape.push_back(whole.shape[axis]);
    strided.strides.push_back(whole.strides[axis]);
    position.emplace_back(place->coordinates[axis]);
  }
  return w_.gather(arguments_.tensor(strided, Parameter::Kind::input), position,
                   {.border = border_of(*place)});
}

Evaluator::Index Evaluator::index(const Tile& given, const Dim& size) {
  const Tile count = arguments_.number(size, i64);
  const Tile wide = ckw::cast(given, i64, {.saturate = true});
  const Tile position = select(wide < 0, wide + count, wide);
  const Tile valid = position >= 0 && position < count;
  return {.position = ckw::cast(select(valid, position, 0), idx), .valid = valid};
}

Tile Evaluator::padded(const Primitive& pad, Place& at) {
  Place place{.shape = net_[pad.inputs[0]].shape, .coordinates = at.coordinates, .inside = false};
  Tile valid = w_.constant(boolean, true);
  for (std::size_t axis = 0; axis < at.shape.size(); ++axis) {
    if (pad.amounts[axis] == 0 && pad.shape[axis] == place.shape[axis]) continue;
    Tile& coordinate = place.coordinates[axis];
    coordinate = coordinate - arguments_.number(pad.amounts[axis]);
    valid = valid && coordinate >= 0 && coordinate < arguments_.number(place.shape[axis]);
  }
  const Tile values = value(pad.inputs[0], place);
  return select(valid, values, operand(pad.inputs[1], at));
}

Tile Evaluator::indexed(const Primitive& primitive, Place& at) {
  Place place{.shape = net_[primitive.inputs[0]].shape, .inside = at.inside};
  Tile valid = w_.constant(boolean, true);
  const auto take = [&](const Tile& given) {
    const Dim& size = place.shape[place.coordinates.size()];
    const Index checked = index(given, size);
    place.coordinates.push_back(checked.position);
    place.inside = place.inside && size.as_constant() > 0;
    valid = valid && checked.valid;
  };
  if (primitive.kind == Kind::gather) {
    const Primitive& indices = net_[primitive.inputs[1]];
    const auto first = at.coordinates.begin() + primitive.axes[0];
    Place within{.shape = indices.shape, .coordinates = {first, first + indices.rank()}, .inside = at.inside};
    place.coordinates.assign(at.coordinates.begin(), first);
    take(value(primitive.inputs[1], within));
    place.coordinates.insert(place.coordinates.end(), first + indices.rank(), at.coordinates.end());
  } else {
    for (const int indices : std::span(primitive.inputs).subspan(1)) take(operand(indices, at));
  }
  const Tile values = value(primitive.inputs[0], place);
  return select(valid, values, w_.constant(values.dtype(), 0));
}

Tile Evaluator::compute(int id, Place& at) {
  const Primitive& primitive = net_[id];
  switch (primitive.kind) {
    case Kind::constant: return w_.constant(primitive.dtype, primitive.number());
    case Kind::iota: return ckw::cast(at.coordinates[0], primitive.dtype);
    case Kind::dim: return ckw::cast(arguments_.number(primitive.amounts[0], i64), primitive.dtype);
    case Kind::map: {
      Tiles operands;
      for (const int input : primitive.inputs) operands.push_back(operand(input, at));
      return primitive.function->apply(operands);
    }
    case Kind::broadcast: return operand(primitive.inputs[0], at);
    case Kind::pad: return padded(primitive, at);
    case Kind::gather:
    case Kind::index: return indexed(primitive, at);
    default: break;
  }
  ensure(is_strided_view(primitive.kind),
         "a graph's value is read at a position that its kernel does not hold");
  Place place = behind(primitive, at);
  return value(primitive.inputs[0], place);
}

Place& Evaluator::place_of(int member, Place& in_domain) {
  const int frame = grouping_.frame[member];
  if (frame < 0) return in_domain;
  const int input = net_[frame].inputs[0];
  Place& before = place_of(input, in_domain);
  Place& place = forward(before, view_of(net_[frame]), frame);
  place.values[frame] = value(input, before);
  return place;
}

void Evaluator::store(int id, Place& in_domain) {
  if (product(net_[id].shape) == 0) return;
  Place& at = place_of(id, in_domain);
  const Tile values = value(id, at);
  const auto [strided, place] = simplest_access(dense(net_, id), at);
  AccessOptions options{.border = border_of(*place)};
  if (place->valid) options.mask = *place->valid;
  w_.scatter(arguments_.tensor(strided, Parameter::Kind::output),
             {place->coordinates.begin(), place->coordinates.end()}, values, options);
}

std::optional<Strided> Evaluator::strided(int id) const {
  if (is_loaded(id)) return dense(net_, id);
  if (!is_strided_view(net_[id].kind)) return std::nullopt;
  const std::optional<Strided> before = strided(net_[id].inputs[0]);
  return before ? viewed(*before, view_of(net_[id])) : std::nullopt;
}

ops::Input Evaluator::input(int id, bool inside) {
  const std::optional<Strided> stored = strided(id);
  ops::Input result =
      stored ? ops::Input(arguments_.tensor(*stored, Parameter::Kind::input))
             : ops::Input(arguments_.extents(net_[id].shape), [this, id, inside](const Position& at) {
                 Place block = place(net_[id].shape, at, inside);
                 return whole_block(ckw::cast(value(id, block), net_[id].dtype), block);
               });
  result.domain.order = stored ? order_of(*stored) : net_[id].format.order;
  return result;
}

ops::Sink Evaluator::sink(bool inside) {
  return [this, inside](const Position& at, const Tile& results) {
    const int anchor = piece_.group->root;
    const DType type = net_[anchor].dtype;
    Place block = place(net_[anchor].shape, at, inside);
    block.values[anchor] = is_float(type) ? results : ckw::cast(results, type);
    for (const int id : piece_.stores) store(id, block);
  };
}

}  // namespace ckw::graph
