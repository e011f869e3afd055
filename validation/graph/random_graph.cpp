// The frame of a random graph, and its elementwise moves and views.
#include "graph/random_graph.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/grower.h"

namespace ckw::graph::test {
namespace {

bool broadcasts_to(const Dims& part, const Dims& whole) {
  return part.size() <= whole.size() &&
         std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                    [](const Dim& a, const Dim& b) { return a == 1 || a == b; });
}

bool is_constant(const Dim& dim) { return dim.as_constant().has_value(); }

}  // namespace

Case random_case(unsigned seed) { return Grower(seed).grow(); }

Case Grower::grow() {
  large_ = one_in(12);
  float_type_ = one_of({f32, f32, f32, f32, f32, f32, f32, f32, f64, f16, f16, bf16});
  case_.sizes = {{{"n", 11}, {"m", large_ ? 4501 : 19}},
                 {{"n", 1}, {"m", 1}},
                 {{"n", 0}, {"m", 3}},
                 {{"n", 2}, {"m", 0}},
                 {{"n", 4}, {"m", 8}}};
  for (DimValues& dims : case_.sizes)
    dims.insert({{"keys", dims["n"] + (dims["m"] % 2)}, {"also_n", dims["n"]}});
  const Dims shape = first_shape();
  const DType dtype = one_in(8) ? one_of({i32, i32, i8, u8, i16, i64}) : float_type_;
  const char* layout = shape.size() == 4 && one_in(2) ? one_of({"nhwc", "nhwc", "nChw8c"}) : "";
  const Range range = is_float(dtype) ? Range{} : Range{-9, 9};
  values_ = {one_in(6) ? fresh(dtype, shape, range) : case_.input(dtype, shape, range, layout)};
  const bool long_one = !large_ && one_in(6);
  for (int moves = long_one ? 7 + pick(6) : 2 + pick(4); moves > 0; --moves) {
    const Value x =
        one_in(long_one ? 3 : 5) ? values_[pick(static_cast<int>(values_.size()))] : values_.back();
    values_.push_back(next(x));
  }

  std::set<int> used;
  for (const Node& added : case_.graph.nodes()) {
    for (const Value& input : added.inputs) used.insert(input.id());
  }
  for (const Value& value : values_) {
    if (!used.contains(value.id())) case_.output(value);
    if (one_in(12)) case_.output(value);
  }
  if (std::ranges::all_of(case_.graph.inputs(),
                          [](const Port& port) { return is_constant(product(port.value.shape())); }))
    case_.sizes.resize(1);
  return case_;
}

Dims Grower::first_shape() {
  if (large_)
    return one_of<Dims>({{3, 20011}, {"n", "m"}, {"m", 12}, {150, 256}, {2, 3, 5000}, {1, 32, 28, 28}});
  return one_of<Dims>({{"n", "m"},
                       {"n", 16},
                       {"m"},
                       {5, 33},
                       {8, 16},
                       {"n", "m", 8},
                       {3, "m", 7},
                       {2, 12, 16},
                       {"n", 8, 6, 7},
                       {1, 16, 8, 8},
                       {2, 3, "n", "m"},
                       {2, 1, 3, 4, 5}});
}

Value Grower::next(const Value& x) {
  using Move = Value (Grower::*)(const Value&);
  using G = Grower;
  if (x.rank() == 0) return widened(x);
  const int kind = pick(10);
  Move move = nullptr;
  if (kind < 3) {
    move =
        one_of({&G::unary, &G::unary, &G::binary, &G::binary, &G::binary, &G::chosen, &G::own, &G::retyped});
  } else if (kind < 6) {
    move = one_of({&G::reshaped, &G::reshaped, &G::transposed, &G::transposed, &G::widened, &G::sliced,
                   &G::sliced, &G::padded, &G::joined, &G::parted, &G::reordered, &G::gathered});
  } else if (x.rank() == 4 && kind < 9) {
    move = one_of({&G::convolved, &G::convolved, &G::pooled});
  } else {
    move = one_of({&G::reduced, &G::reduced, &G::reduced, &G::row_chain, &G::row_chain, &G::row_chain,
                   &G::multiplied, &G::multiplied, &G::multiplied, &G::attended, &G::convolved, &G::pooled,
                   &G::ranked, &G::scattered});
  }
  return (this->*move)(x);
}

std::int64_t Grower::elements(const Dims& shape) const { return count_of(evaluate(shape, case_.sizes[0])); }

bool Grower::can_grow(const Value& x) const { return elements(x.shape()) < (large_ ? 70'000 : 4000); }

Value Grower::real(const Value& x) const { return is_float(x.dtype()) ? x : cast(x, float_type_); }

Value Grower::with_rank(const Value& x, int rank) {
  Dims shape = x.shape();
  if (x.rank() == rank) return x;
  while (std::ssize(shape) < rank) shape.insert(shape.begin(), 1);
  for (; std::ssize(shape) > rank; shape.erase(shape.begin())) shape[1] = shape[0] * shape[1];
  return reshape(x, shape);
}

Value Grower::fresh(DType dtype, const Dims& shape, const Range& range) {
  if (std::ranges::all_of(shape, is_constant) && one_in(2))
    return case_.weights(dtype, evaluate(shape, {}), range);
  // An input's dim is a constant or a name.
  Dims plain = shape;
  for (Dim& dim : plain) {
    if (!is_constant(dim) && dim.form().op != Dim::Form::Op::name) dim = 1;
  }
  const Value input = case_.input(dtype, plain, range);
  return plain == shape ? input : broadcast(input, shape);
}

Value Grower::partner(const Value& x) {
  Values earlier;
  for (const Value& value : values_) {
    if (value.id() != x.id() && value.dtype() == x.dtype() && broadcasts_to(value.shape(), x.shape()))
      earlier.push_back(value);
  }
  if (!earlier.empty() && !one_in(3)) return earlier[pick(static_cast<int>(earlier.size()))];
  Dims shape = x.shape();
  if (one_in(2)) {
    shape.erase(shape.begin(), shape.begin() + pick(x.rank() + 1));
    for (Dim& dim : shape) dim = one_in(3) ? 1 : dim;
  }
  // The two are equal only at run time.
  if (one_in(3)) std::ranges::replace(shape, Dim("n"), Dim("also_n"));
  return fresh(x.dtype(), shape);
}

Value Grower::unary(const Value& x) {
  if (!is_float(x.dtype())) return node(one_of({"neg", "abs", "bit_not", "relu", "sign"}), {x});
  if (one_in(6)) return x * sigmoid(x);
  return node(one_of({"relu", "relu", "tanh", "gelu", "sigmoid", "neg", "abs", "erf", "leaky_relu"}), {x});
}

Value Grower::binary(const Value& x) {
  const char* op = is_float(x.dtype()) ? one_of({"add", "add", "sub", "mul", "mul", "max", "min"})
                                       : one_of({"add", "sub", "mul", "max", "bit_xor", "floor_div", "rem"});
  if (one_in(6)) return call(op, {x, is_float(x.dtype()) ? Term(0.3) : Term(3)});
  const Value other = partner(x);
  return one_in(2) ? node(op, {x, other}) : node(op, {other, x});
}

Value Grower::chosen(const Value& x) {
  const Value other = partner(x);
  if (one_in(3)) return select(fresh(boolean, {x.dim(-1)}), other, x);
  if (one_in(2)) return select(node("iota", {}, {{"size", x.dim(-1)}}) < 2, x, other);
  return select(x < 1, other, x);
}

Value Grower::own(const Value& x) {
  const Value y = real(x);
  switch (pick(3)) {
    case 0: return case_.own("snake", {y});
    case 1: return case_.own("halfway", {y, partner(y)});
    default: return case_.own("blend", {partner(y), y, partner(y)});
  }
}

Value Grower::retyped(const Value& x) {
  if (!is_float(x.dtype())) return cast(x, one_of({i8, u8, i32, i64, float_type_, float_type_}));
  if (one_in(3)) {
    const Value codes = fresh(one_of({i8, u8, i4, f8e4m3}), {x.dim(-1)}, {-7, 7});
    return x * cast(codes, x.dtype());
  }
  if (x.dtype() != f32) return cast(x, f32);
  return one_in(2) ? cast(x * 4, one_of({i32, i8})) : cast(x, float_type_ == f32 ? f16 : float_type_);
}

Value Grower::reshaped(const Value& x) {
  Dims shape = x.shape();
  const int axis = pick(x.rank());
  const std::int64_t size = shape[axis].as_constant().value_or(1);
  const int factor = one_of({2, 3, 4});
  if (size % factor == 0 && x.rank() < 5 && !one_in(3)) {
    shape[axis] = size / factor;
    shape.insert(shape.begin() + axis + pick(2), factor);
  } else if (axis > 0 && one_in(3)) {
    // No strides can give this one.
    std::swap(shape[axis - 1], shape[axis]);
  } else if (axis > 0) {
    shape[axis - 1] = shape[axis - 1] * shape[axis];
    shape.erase(shape.begin() + axis);
  } else {
    shape.insert(shape.begin() + pick(x.rank() + 1), 1);
  }
  return reshape(x, shape);
}

Value Grower::transposed(const Value& x) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  for (int swaps = 1 + pick(2); swaps > 0; --swaps) {
    const int axis = pick(x.rank());
    std::swap(order[axis], order[(axis + 1) % x.rank()]);
  }
  return transpose(x, order);
}

Value Grower::widened(const Value& x) {
  if (!can_grow(x)) return sliced(x);
  Dims shape = x.shape();
  const auto unit = std::ranges::find(shape, Dim(1));
  *(unit != shape.end() ? unit : shape.insert(shape.begin(), 1)) = 3;
  return broadcast(x, shape);
}

Value Grower::sliced(const Value& x) {
  Dims starts(x.rank(), 0);
  Dims shape = x.shape();
  std::vector<int> steps(x.rank(), 1);
  for (const int axis : some_axes(x)) {
    const Dim size = shape[axis];
    steps[axis] = one_of({1, 1, 1, 2, -1, -2});
    starts[axis] = steps[axis] < 0 ? size - 1 : steps[axis] == 1 ? size / 3 : 0;
    shape[axis] = steps[axis] == -1 ? size : (size + 1) / 2;
  }
  return node("slice", {x}, {{"starts", starts}, {"shape", shape}, {"steps", steps}});
}

Value Grower::padded(const Value& x) {
  if (!can_grow(x)) return sliced(x);
  Dims before(x.rank(), 0);
  Dims after(x.rank(), 0);
  const int axis = pick(x.rank());
  before[axis] = pick(4) - (x.dim(axis).as_constant() > 2 ? 1 : 0);
  after[axis] = 1 + pick(3);
  const std::string mode =
      one_of({"constant", "constant", "constant", "replicate", "reflect", "reflect101", "wrap"});
  Values inputs{x};
  if (mode == "constant" && one_in(2)) inputs.push_back(case_.graph.scalar(x.dtype(), 1));
  return node("pad", inputs, {{"before", before}, {"after", after}, {"mode", mode}});
}

Value Grower::joined(const Value& x) {
  if (!can_grow(x)) return sliced(x);
  const int axis = pick(x.rank());
  Dims shape = x.shape();
  if (elements({shape[axis]}) > 2) shape[axis] = one_of({1, 3, 8});
  Values parts{x, one_in(2) ? fresh(x.dtype(), shape) : broadcast(partner(x), x.shape())};
  if (one_in(3)) parts.push_back(x);
  if (one_in(2)) std::swap(parts[0], parts[1]);
  return concat(parts, axis);
}

Value Grower::parted(const Value& x) {
  const int axis = pick(x.rank());
  const Dim size = x.dim(axis);
  if (size == 1) return reshaped(x);
  const Values parts =
      case_.graph.apply("split", {x}, {{"axis", axis}, {"sizes", Dims{size / 2, size - (size / 2)}}});
  values_.push_back(parts[0]);
  return parts[1];
}

Value Grower::reordered(const Value& x) {
  if (x.rank() == 4) return node("reorder", {x}, {{"layout", one_of({"nhwc", "nChw8c", "nchw"})}});
  if (x.rank() == 3) return node("reorder", {x}, {{"layout", one_of({"acb", "bac", "aBc4b"})}});
  return x.rank() == 2 ? node("reorder", {x}, {{"layout", "ba"}}) : reshaped(x);
}

Value Grower::gathered(const Value& x) {
  const int axis = pick(x.rank());
  const auto size = static_cast<Real>(elements({x.dim(axis)}));
  const Range positions{-size - 1, size};
  const DType dtype = one_of({i32, i64});
  if (one_in(6)) {
    Values inputs{x};
    for (int i = 0; i < x.rank(); ++i)
      inputs.push_back(fresh(dtype, one_of<Dims>({{}, {5}, {4, 1}}), {-1, 1}));
    return node("index", inputs);
  }
  if (!can_grow(x) && size < 3) return sliced(x);
  if (one_in(3)) return node("gather_elements", {x, fresh(dtype, x.shape(), positions)}, {{"axis", axis}});
  return gather(x, fresh(dtype, one_of<Dims>({{}, {3}, {3}, {2, 2}}), positions), axis);
}

Value Grower::scattered(const Value& x) {
  if (size_of(x.dtype()) < 4) return gathered(x);
  Values inputs{x, fresh(x.dtype(), {6})};
  for (int axis = 0; axis < x.rank(); ++axis) inputs.push_back(fresh(i32, {6}, {-1, 2}));
  return node("scatter", inputs, {{"combine", one_of({"add", "max"})}});
}

std::vector<int> Grower::some_axes(const Value& x) {
  if (one_in(2)) return {x.rank() - 1};
  const std::set<int> axes{pick(x.rank()), pick(x.rank())};
  return {axes.begin(), axes.end()};
}

}  // namespace ckw::graph::test
