// Operators that cut tensors, join them or extend them.
#include <algorithm>
#include <limits>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

/// Exporters write this, or anything beyond it, for "to the end".
constexpr std::int64_t far = std::numeric_limits<std::int32_t>::max();

/// A position that counts from the end if it is negative.
Dim from_start(const Dim& position, const Dim& size) {
  const std::int64_t reach = std::max(far, size.as_constant().value_or(0) + 1);
  const std::int64_t constant = position.as_constant().value_or(0);
  if (constant >= reach) return size;
  if (constant <= -reach) return -1;
  return position + size * is_less(position, 0);
}

struct Run {
  Dim first;
  Dim count;
};

// Only the ends that matter are clamped, which keeps the dims simple: an empty slice may start anywhere.
Run run_of(const Dim& start, const Dim& end, std::int64_t step, const Dim& size) {
  if (step > 0) {
    const Dim first = max(from_start(start, size), 0);
    return {first, (max(min(from_start(end, size), size) - first, 0) + (step - 1)) / step};
  }
  const Dim first = min(max(from_start(start, size), 0), size - 1);
  return {first, (max(first - max(from_start(end, size), -1), 0) + (-step - 1)) / -step};
}

std::vector<int> listed_axes(const std::optional<Dims>& given, std::size_t usual_count, int rank) {
  const std::vector<int> usual = axes_between(0, static_cast<int>(usual_count));
  return axes_in(given.value_or(Dims(usual.begin(), usual.end())), rank);
}

Results slice(Call& node) {
  const Operand& x = node.operand(0);
  const std::optional<Dims> starts = node.list("starts", 10, 1);
  const std::optional<Dims> ends = node.list("ends", 10, 2);
  if (!starts || !ends) invalid("the starts or the ends are missing");
  const std::vector<int> axes = listed_axes(node.list("axes", 10, 3), starts->size(), x.rank());
  const Integers given_steps = node.has_input(4) ? node.integers(4) : Integers(axes.size(), 1);
  if (starts->size() != axes.size() || ends->size() != axes.size() || given_steps.size() != axes.size()) {
    invalid("the starts, ends, axes and steps differ in number");
  }
  Dims first(x.rank(), 0);
  Dims shape = x.shape();
  Integers steps(x.rank(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (given_steps[i] == 0) invalid("a step is 0");
    const int axis = axes[i];
    steps[axis] = std::clamp(given_steps[i], -far, far);
    const Run run = run_of((*starts)[i], (*ends)[i], steps[axis], shape[axis]);
    first[axis] = run.first;
    shape[axis] = run.count;
  }
  return sliced(node.graph(), x, first, shape, steps);
}

Dims split_sizes(Call& node, const Dim& whole) {
  if (const std::optional<Dims> given = node.list("split", 13, 1)) return *given;
  const int count = node.output_count();
  if (count == 0 || node.integer("num_outputs", count) != count) invalid("the number of outputs is wrong");
  if (node.opset() < 18) return Dims(count, whole / count);
  Dims sizes(count, (whole + (count - 1)) / count);
  sizes.back() = whole - sizes[0] * (count - 1);
  return sizes;
}

Results split(Call& node) {
  const Operand& x = node.operand(0);
  const int axis = axis_in(node.integer("axis", 0), x.rank());
  const Dims sizes = split_sizes(node, x.shape()[axis]);
  if (std::ssize(sizes) != node.output_count()) invalid("it needs a size for each output");
  std::vector<Operand> parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(part_of(node.graph(), x, axis, start, size));
    start = start + size;
  }
  if (start != x.shape()[axis]) {
    node.graph().require(
        {start, graph::Requirement::Kind::equal, x.shape()[axis], "the parts make up the whole"});
  }
  return parts;
}

std::optional<Operand> known_concat(const std::vector<Operand>& parts, int axis) {
  Dims shape = parts[0].shape();
  shape[axis] = 0;
  for (const Operand& part : parts) {
    if (part.known() == nullptr || part.dtype() != parts[0].dtype() || part.rank() != parts[0].rank())
      return {};
    Dims others = part.shape();
    others[axis] = shape[axis];
    if (others != shape) return {};
    shape[axis] = shape[axis] + part.shape()[axis];
  }
  const std::optional<Integers> dims = small_dims(shape);
  if (!dims) return {};
  return Operand(parts[0].dtype(), tabulate(*dims, [&](Integers index) {
                   auto part = parts.begin();
                   for (; index[axis] >= part->known()->dims[axis]; ++part)
                     index[axis] -= part->known()->dims[axis];
                   return part->known()->at(index);
                 }));
}

Results concatenated(Call& node) {
  const int axis = axis_in(node.integer("axis"), node.operand(0).rank());
  std::vector<Operand> parts;
  parts.reserve(node.input_count());
  for (int input = 0; input < node.input_count(); ++input) parts.push_back(node.operand(input));
  if (const std::optional<Operand> known = known_concat(parts, axis)) return *known;
  Values values;
  for (const Operand& part : parts) values.push_back(part.value(node.graph()));
  return concat(values, axis);
}

Results pad(Call& node) {
  Value x = node.value(0);
  const Dims amounts = node.list("pads", 11, 1).value_or(Dims{});
  const std::vector<int> axes = listed_axes(node.list("axes", 11, 3), x.rank(), x.rank());
  if (amounts.size() != 2 * axes.size()) invalid("it needs two pads for each axis");
  const std::string_view mode = node.choice("mode", {"constant", "edge", "reflect", "wrap"});
  Dims before(x.rank(), 0);
  Dims after(x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
    if (mode != "constant" && (is_less(before[axes[i]], 0) == 1 || is_less(after[axes[i]], 0) == 1)) {
      unsupported("negative pads with mode = '{}'", mode);
    }
  }
  Values inputs = node.values(1, 2);
  if (node.has("value")) inputs.push_back(node.graph().scalar(f32, node.real("value", 0)));
  const std::string border(mode == "edge" ? "replicate" : mode == "reflect" ? "reflect101" : mode);
  return node.graph().node("pad", inputs, {{"before", before}, {"after", after}, {"mode", border}});
}

}  // namespace

Table slicing_operators() {
  return {
      {"Concat", {concatenated, 4, {}, true}},
      {"Pad", {pad, 2, {1, 3}}},
      {"Slice", {slice, 1, {1, 2, 3, 4}, true}},
      {"Split", {split, 2, {1}, true}},
  };
}

}  // namespace ckw::onnx
