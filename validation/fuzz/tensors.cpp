// Random arguments, loads, stores and atomics.
#include <algorithm>
#include <string>
#include <utility>

#include "core/carriers.h"
#include "fuzz/generator.h"
#include "writer/recorder.h"

namespace ckw::fuzz {
namespace {

constexpr Parameter::Kind input = Parameter::Kind::input;
constexpr Parameter::Kind inout = Parameter::Kind::inout;

bool has_atomics(DType type) { return size_of(type) == 4 || size_of(type) == 8; }

}  // namespace

Tensor Generator::tensor(Parameter::Kind kind, DType type, const std::vector<Dim>& dims, bool whole_units) {
  const Argument argument = random_tensor(
      random_, type, dims, {.written = kind != input, .strided = budget_ > 0, .whole_units = whole_units});
  if (own_sample_ && random_.one_in(3)) return declare_batch(kind, argument)[*own_sample_];
  if (here().per_thread || budget_ <= 0 || !random_.one_in(12)) return declare(kind, argument);
  // Some of these numbers are past either end.
  const Tile number =
      random_.one_in(2) ? floor_mod(counter(), 4) - random_.below(2) : w_.index(random_.below(2));
  return declare_batch(kind, argument)[number];
}

Tensor Generator::steering_input(DType type, const Dim& dim) {
  Argument argument = random_tensor(random_, type, {dim}, {.strided = budget_ > 0});
  argument.tame = true;
  return declare(input, argument);
}

Tensor Generator::declare(Parameter::Kind kind, const Argument& argument) {
  const TensorSpec& spec = arguments_.emplace_back(argument).spec;
  const auto varies = [](const Extent& extent) { return !extent.value; };
  budget_ -=
      1 + static_cast<int>(std::ranges::count_if(spec.strides, varies)) + (varies(spec.offset) ? 1 : 0);
  const std::string name = "t" + std::to_string(arguments_.size() - 1);
  return kind == input ? w_.input(name, spec) : kind == inout ? w_.inout(name, spec) : w_.output(name, spec);
}

Batch Generator::declare_batch(Parameter::Kind kind, Argument argument) {
  make_batch(argument, samples_);
  const TensorSpec& spec = arguments_.emplace_back(std::move(argument)).spec;
  budget_ -= 2;
  const std::string name = "b" + std::to_string(arguments_.size() - 1);
  if (kind == input) return w_.input_batch(name, spec);
  return kind == inout ? w_.inout_batch(name, spec) : w_.output_batch(name, spec);
}

Tile Generator::scalar(DType type, const std::vector<std::int64_t>& fixed) {
  --budget_;
  arguments_.push_back(random_tensor(random_, type, {}, {}));
  arguments_.back().fixed = fixed;
  return w_.scalar("s" + std::to_string(arguments_.size() - 1), type);
}

Tile Generator::loaded(const Shape& shape) {
  const int choice = random_.below(8);
  if (choice == 0 || shape.empty()) return scoped(gathered(shape));
  if (choice < 3) return displaced(shape);
  std::vector<Axis> axes;
  axes.reserve(shape.size());
  for (const int size : shape) axes.push_back(axis_of(size));
  return window(any_type(), axes);
}

/// All of it lies in its tensor, whose axes may be in another order.
Tile Generator::window(DType type, const std::vector<Axis>& axes) {
  std::vector<int> order = random_.order(static_cast<int>(axes.size()));
  if (!random_.one_in(3)) std::ranges::sort(order);
  std::vector<Dim> dims;
  Operands spans;
  std::vector<int> back(order.size());
  for (const int axis : order) {
    back[axis] = static_cast<int>(dims.size());
    dims.push_back(axes[axis].dim);
    spans.emplace_back(axes[axis].span);
  }
  const Border border = random_.one_in(8) ? Border::unchecked : Border::checked;
  return permute(w_.load(tensor(input, type, dims), spans, {.border = border}), back);
}

/// Shifted, strided or reversed along each axis, in a tensor that may be too small.
Tile Generator::displaced(const Shape& shape) {
  std::vector<Dim> dims;
  Operands entries;
  if (random_.one_in(3)) {
    dims.emplace_back(3);
    entries.emplace_back(position());
  }
  for (const int size : shape) {
    const Axis axis = axis_of(size);
    dims.push_back(random_.one_in(2) ? axis.dim : new_length(size).dim);
    const Tile line = index(axis.span);
    switch (random_.below(6)) {
      case 0: entries.emplace_back(line + random_.between(-3, 4)); break;
      case 1: entries.emplace_back((2 * line) - 1); break;
      case 2: entries.emplace_back(axis.span.limit() - 1 - line); break;
      case 3: entries.emplace_back(w_.span(scoped(position()), size)); break;
      default: entries.emplace_back(axis.span);
    }
  }
  const Tensor x = tensor(input, any_type(), dims);
  return w_.load(x, entries, any_options(x, shape, false));
}

Tile Generator::gathered(const Shape& shape) {
  std::vector<Dim> dims;
  Operands entries;
  for (int axis = random_.between(1, 2); axis > 0; --axis) {
    dims.push_back(new_length(random_.pick({3, 8, 20})).dim);
    const std::optional<Tile> data = recent([&](const Tile& tile) {
      return is_integer(tile.dtype()) && !is_128_bit(tile.dtype()) && tile.shape() == shape;
    });
    entries.emplace_back(data && random_.one_in(2) ? *data : position(shape));
    if (!shape.empty() && random_.one_in(4))
      entries.back() = window(random_.pick({i8, u8, i32, u32, i64, u64}), {axis_of(shape.back())});
  }
  entries.front() = broadcast(entries.front(), spans_of(shape));
  if (shape.size() == 1 && random_.one_in(2)) {
    // A diagonal.
    for (Operand& entry : entries) entry = axis_of(shape[0]).span;
  }
  const Tensor x = tensor(input, any_type(), dims);
  return w_.gather(x, entries, any_options(x, shape, false));
}

AccessOptions Generator::any_options(const Tensor& accessed, const Shape& shape, bool writes) {
  // What `skip` leaves depends on the dims, which a sample that does not exist lacks.
  const bool has_dims = !accessed.handle().recorder->program.declarations[accessed.handle().id].indirect;
  const auto rule = [&] {
    if (writes || random_.one_in(2)) return random_.one_in(2) && has_dims ? Border::skip : Border::constant;
    return random_.pick({Border::replicate, Border::reflect, Border::wrap, Border::reflect101});
  };
  AccessOptions options{.border = rule()};
  if (accessed.rank() == 2) options.border = {rule(), rule()};
  if (random_.one_in(4)) options.mask = condition(shape);
  if (random_.one_in(2)) options.fill = random_.special(accessed.dtype());
  return options;
}

/// Few stores can take 4-bit values.
Tile Generator::storable(const Tile& x) {
  return is_nibble(x.dtype()) ? cast(x, random_.pick({i8, i32})) : x;
}

void Generator::output_whole_units(const Tile& x, int unit) {
  std::vector<Dim> dims{here().slots};
  Operands entries{here().slot};
  const Shape shape = x.shape();
  for (const int size : std::span(shape).first(shape.size() - 1)) {
    const Axis axis = axis_of(size);
    dims.push_back(axis.dim);
    entries.emplace_back(axis.span);
  }
  const bool texels = !is_nibble(x.dtype());
  const Length length = new_length(shape.back(), texels ? unit : 1);
  dims.push_back(length.dim);
  entries.emplace_back(w_.span(scoped(w_.index(0)), shape.back(), length.tile));
  const Tensor y = tensor(Parameter::Kind::output, x.dtype(), dims, true);
  w_.store(y, entries, texels ? fill_missing(x, 1) : x);
}

void Generator::output(const Tile& value) {
  const int unit = is_nibble(value.dtype()) ? 2 : value.dtype() == f32 || value.dtype() == f16 ? 4 : 0;
  if (unit > 0 && value.rank() > 0 && value.shape().back() % unit == 0 && random_.one_in(unit)) {
    output_whole_units(value, unit);
    return;
  }
  const Tile x = storable(value);
  const int rank = x.rank();
  std::vector<int> order = random_.order(rank);
  if (!random_.one_in(4)) std::ranges::sort(order);
  const Tile turned = permute(x, order);

  std::vector<Dim> dims;
  Operands entries;
  std::set<int> spans;
  AccessOptions options;
  for (const int size : turned.shape()) {
    const Axis axis = axis_of(size);
    spans.insert(axis.span.handle().id);
    dims.push_back(axis.dim);
    entries.emplace_back(axis.span);
    if (random_.one_in(12)) entries.back() = axis.span.limit() - index(axis.span) - random_.below(3);
  }
  if (random_.one_in(10)) options.mask = condition(turned.shape());
  const auto covered = [&](const Axis& axis) { return spans.contains(axis.span.handle().id); };
  const bool in_section = here().per_thread && options_.scope == Scope::group;
  if (in_section || own_sample_ || !std::ranges::all_of(frames_.front().axes, covered)) {
    dims.insert(dims.begin(), here().slots);
    entries.insert(entries.begin(), here().slot);
  }
  const DType type = is_float(x.dtype()) && random_.one_in(5) ? random_.pick({f16, bf16, f64}) : x.dtype();
  w_.store(tensor(Parameter::Kind::output, type, dims), entries, turned, options);
}

void Generator::new_scratch() {
  const DType wanted = any_type();
  const DType type = is_nibble(wanted) ? i32 : wanted;
  const int rows = any_size(20) + random_.below(2);
  const int columns = any_size(most_elements() / rows) + random_.below(2);
  if (here().per_thread || !is_pointee_sized(type) || random_.one_in(2)) {
    here().scratch = {.tensor = tensor(inout, type, {here().slots, rows, columns})};
    return;
  }
  const Tensor array = w_.shared("scratch", type, {1, rows, columns});
  w_.store(array, {0, w_.span(0, rows), w_.span(0, columns)}, random_.special(type));
  here().scratch = {.tensor = array, .shared = true};
}

/// Positions that broadcast to `shape`, which has two axes.
Operands Generator::in_scratch(const Shape& shape, bool may_repeat) {
  const Operands spans = spans_of(shape);
  Tile rows = column(spans[0].tile);
  Tile columns = spans[1].tile;
  const int choice = random_.below(8);
  if (choice < 2) std::swap(rows, columns);
  if (choice == 2) columns = columns + random_.pick({-1, 1});
  if (choice == 3) columns = columns ^ 1;
  if (choice == 4 && may_repeat) rows = broadcast(position(shape), spans);
  if (choice == 5 && may_repeat && shape[0] == shape[1]) columns = broadcast(rows, spans);
  return {here().scratch->shared ? w_.index(0) : here().slot, rows, columns};
}

void Generator::use_scratch() {
  if (!here().scratch) new_scratch();
  const Tensor scratch = here().scratch->tensor;
  const DType type = scratch.dtype();
  const std::optional<Tile> matrix = recent([](const Tile& tile) { return tile.rank() == 2; });
  const int rows = any_size(20);
  const Shape shape = matrix ? matrix->shape() : Shape{rows, any_size(most_elements() / rows)};
  const int choice = random_.below(6);
  const bool atomically = choice == 0 && has_atomics(type);
  const Operands place = in_scratch(shape, atomically);
  const AccessOptions options = any_options(scratch, shape, true);
  const auto value = [&] { return cast(matrix ? *matrix : fitting(shape), type); };

  if (atomically) {
    const auto kind = static_cast<Atomic>(is_float(type) ? random_.pick({0, 1, 2, 6}) : random_.below(7));
    const bool compares = !is_float(type) && random_.one_in(4);
    const Tile operand = value();
    remember(compares ? w_.compare_exchange(scratch, place, random_.tame(type), operand, options)
                      : w_.atomic(kind, scratch, place, operand, options));
  } else if (choice == 1) {
    const Tile old = w_.gather(scratch, place, options);
    w_.scatter(scratch, place, cast(old + value(), type), options);
  } else {
    if (choice < 5) w_.scatter(scratch, place, value(), options);
    if (choice > 2) remember(w_.gather(scratch, in_scratch(shape, true), {.border = Border::constant}));
  }
}

void Generator::count_across_groups() {
  const DType type = random_.pick({i32, u32, i64, u64});
  const Tile value = cast(any_value(), type);
  const Tile bin = position(value.shape());
  const auto kind = static_cast<Atomic>(random_.below(6));
  w_.atomic(kind, tensor(inout, type, {5}), {bin}, value, {.border = Border::constant});
}

}  // namespace ckw::fuzz
