// The definitions of the operators that only move elements.
#include <algorithm>

#include "graph/definitions.h"

namespace ckw::graph::test {
namespace {

Estimates reshaped(const Call& call) {
  Extents dims = call.list("shape");
  const auto rest = std::ranges::find(dims, -1);
  if (rest != dims.end()) {
    // With no elements the numbers do not settle it, so the graph's answer stands.
    const std::int64_t others = -count_of(dims);
    *rest = others != 0 ? count_of(call.inputs[0].dims) / others
                        : evaluate(call.node.outputs[0].shape(), call.dims)[rest - dims.begin()];
  }
  return {with_dims(call.inputs[0], dims)};
}

Estimates transposed(const Call& call) {
  const Estimate& x = call.inputs[0];
  Extents reversed;
  for (int axis = x.rank(); axis-- > 0;) reversed.push_back(axis);
  Extents order = call.list("order", reversed);
  Extents dims;
  for (std::int64_t& axis : order) {
    if (axis < 0) axis += x.rank();
    dims.push_back(x.dims[axis]);
  }
  Extents from(order.size());
  return {tabulate(x.dtype, dims, [&](const Extents& index) {
    for (std::size_t axis = 0; axis < order.size(); ++axis) from[order[axis]] = index[axis];
    return x.at(from);
  })};
}

Estimate window(const Estimate& x, const Extents& starts, const Extents& dims, const Extents& steps) {
  return tabulate(x.dtype, dims, [&](Extents index) {
    for (int axis = 0; axis < x.rank(); ++axis) index[axis] = starts[axis] + (index[axis] * steps[axis]);
    return x.at(index);
  });
}

/// Brings a position into an axis, a step at a time. It is -1 where the fill value applies.
std::int64_t bordered(std::int64_t at, std::int64_t size, const std::string& mode) {
  while (at < 0 || at >= size) {
    if (mode == "constant" || size == 0) return -1;
    if (mode == "replicate" || size == 1) return at < 0 ? 0 : size - 1;
    if (mode == "wrap") {
      at += at < 0 ? size : -size;
    } else {
      const int repeated = mode == "reflect" ? 1 : 0;
      at = at < 0 ? -at - repeated : (2 * (size - 1)) - at + repeated;
    }
  }
  return at;
}

Estimates padded(const Call& call) {
  const Estimate& x = call.inputs[0];
  const Extents before = call.list("before");
  const Extents after = call.list("after");
  const std::string mode = call.text("mode", "constant");
  const Bounded fill = call.inputs.size() > 1 ? held_as(call.inputs[1].elements.at(0), x.dtype) : Bounded{};
  Extents dims = x.dims;
  for (int axis = 0; axis < x.rank(); ++axis) dims[axis] += before[axis] + after[axis];
  return {tabulate(x.dtype, dims, [&](Extents index) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      index[axis] = bordered(index[axis] - before[axis], x.dims[axis], mode);
      if (index[axis] < 0) return fill;
    }
    return x.at(index);
  })};
}

Estimates joined(const Call& call) {
  const int axis = call.axis(0);
  Extents dims = call.inputs[0].dims;
  dims[axis] = 0;
  for (const Estimate& part : call.inputs) dims[axis] += part.dims[axis];
  return {tabulate(call.inputs[0].dtype, dims, [&](Extents index) {
    auto part = call.inputs.begin();
    for (; index[axis] >= part->dims[axis]; ++part) index[axis] -= part->dims[axis];
    return part->at(index);
  })};
}

Estimates parts(const Call& call) {
  const Estimate& x = call.inputs[0];
  const int axis = call.axis(0);
  Extents starts(x.rank(), 0);
  Extents dims = x.dims;
  Estimates results;
  for (const std::int64_t size : call.list("sizes")) {
    dims[axis] = size;
    results.push_back(window(x, starts, dims, Extents(x.rank(), 1)));
    starts[axis] += size;
  }
  return results;
}

/// A position that comes from tensors of indices.
struct Address {
  Extents index;
  bool inside = true;
  bool known = true;

  void set(int axis, const Bounded& given, std::int64_t size) {
    const Real at = given.value < 0 ? given.value + size : given.value;
    inside = inside && at >= 0 && at < size;
    known = known && given.error == 0;
    index[axis] = inside ? static_cast<std::int64_t>(at) : 0;
  }
  [[nodiscard]] Bounded read(const Estimate& x) const {
    if (!known) return {0, unknown};
    return inside ? x.at(index) : Bounded{};
  }
};

Estimates gathered(const Call& call) {
  const Estimate& x = call.inputs[0];
  const Estimate& indices = call.inputs[1];
  const int axis = call.axis(0);
  Extents dims = x.dims;
  dims.insert(dims.erase(dims.begin() + axis), indices.dims.begin(), indices.dims.end());
  return {tabulate(x.dtype, dims, [&](Extents index) {
    const auto first = index.begin() + axis;
    const Bounded given = indices.at({first, first + indices.rank()});
    index.insert(index.erase(first, first + indices.rank()), 0);
    Address address{index};
    address.set(axis, given, x.dims[axis]);
    return address.read(x);
  })};
}

Estimates gathered_elements(const Call& call) {
  const Estimate& x = call.inputs[0];
  const int axis = call.axis(0);
  return {tabulate(x.dtype, call.inputs[1].dims, [&](const Extents& index) {
    Address address{index};
    address.set(axis, call.inputs[1].at(index), x.dims[axis]);
    return address.read(x);
  })};
}

/// The last inputs have an index for each axis of the first.
Address address_at(const Call& call, const Extents& index) {
  const Estimate& x = call.inputs[0];
  Address address{Extents(x.rank())};
  for (int axis = 0; axis < x.rank(); ++axis)
    address.set(axis, call.inputs[call.inputs.size() - x.rank() + axis].at(index), x.dims[axis]);
  return address;
}

Extents index_dims(const Call& call) { return broadcast_dims({call.inputs.begin() + 1, call.inputs.end()}); }

Estimates indexed(const Call& call) {
  return {tabulate(call.inputs[0].dtype, index_dims(call),
                   [&](const Extents& index) { return address_at(call, index).read(call.inputs[0]); })};
}

/// `line` is an element and its updates.
Bounded combined(const std::vector<Bounded>& line, const std::string& how, DType dtype) {
  if (line.size() == 1) return line[0];
  if (how == "none") return line.size() == 2 ? line[1] : Bounded{0, unknown};
  if (how != "add") return extreme(line, dtype, how == "max");
  Sum sum;
  for (const Bounded& term : line) sum.add(term);
  return sum.total(dtype);
}

Estimates scattered(const Call& call) {
  Estimate y = call.inputs[0];
  std::vector<std::vector<Bounded>> lines;
  lines.reserve(y.elements.size());
  for (const Bounded& element : y.elements) lines.push_back({element});
  bool known = true;
  for_each_index(index_dims(call), [&](const Extents& index) {
    const Address address = address_at(call, index);
    known = known && address.known;
    if (address.inside) lines[flat_index(address.index, y.dims)].push_back(call.inputs[1].at(index));
  });
  for (std::size_t i = 0; i < lines.size(); ++i)
    y.elements[i] = known ? combined(lines[i], call.text("combine", "none"), y.dtype) : Bounded{0, unknown};
  return {y};
}

}  // namespace

void define_movement(Definitions& all) {
  all["iota"] = [](const Call& call) {
    return Estimates{tabulate(call.dtype, {call.integer("size")}, [&](const Extents& index) {
      return held_as(Bounded{static_cast<Real>(index[0])}, call.dtype);
    })};
  };
  all["dim"] = [](const Call& call) { return Estimates{held_as(number(call.integer("value")), call.dtype)}; };
  all["reorder"] = [](const Call& call) { return call.inputs; };
  all["broadcast"] = [](const Call& call) {
    const Estimate& x = call.inputs[0];
    return Estimates{
        tabulate(x.dtype, call.list("shape"), [&](const Extents& index) { return x.at(index); })};
  };
  all["slice"] = [](const Call& call) {
    const Estimate& x = call.inputs[0];
    return Estimates{
        window(x, call.list("starts"), call.list("shape"), call.list("steps", Extents(x.rank(), 1)))};
  };
  all["reshape"] = reshaped;
  all["transpose"] = transposed;
  all["pad"] = padded;
  all["concat"] = joined;
  all["split"] = parts;
  all["gather"] = gathered;
  all["gather_elements"] = gathered_elements;
  all["index"] = indexed;
  all["scatter"] = scattered;
}

}  // namespace ckw::graph::test
