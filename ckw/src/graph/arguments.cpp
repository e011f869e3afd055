#include "graph/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ckw/graph/plan.h"

namespace ckw::graph {
namespace {

using Op = Dim::Form::Op;

/// In a general kernel, smaller sizes and strides stay constants: those of a window, or of a packed panel.
constexpr std::int64_t least_general_size = 16;
constexpr std::int64_t least_general_stride = 256;

bool is_general(const Net& net, const Piece& piece) {
  const Primitive& root = net[piece.group->root];
  return root.constant && (root.kind == Kind::map || root.kind == Kind::winograd_weights);
}

bool is_row_major(const Strided& strided) {
  Dim stride = size_of(strided.dtype);
  for (std::size_t axis = strided.shape.size(); axis-- > 0;) {
    if (strided.shape[axis] != 1 && strided.strides[axis] != stride) return false;
    stride = stride * strided.shape[axis];
  }
  return strided.blocks.empty();
}

}  // namespace

Arguments::Arguments(KernelWriter& w, const Net& net, const Piece& piece)
    : w_(w), net_(net), general_(is_general(net, piece)) {
  // A scalar that was declared inside a block could not be used after it.
  for (const std::vector<int>* values : {&piece.loads, &piece.computed}) {
    for (const int id : *values) {
      for (const Dim& dim : net[id].shape) declare_names(dim);
      for (const Dim& dim : net[id].amounts) declare_names(dim);
    }
  }
}

void Arguments::declare_names(const Dim& dim) {
  if (dim.as_constant()) return;
  const Dim::Form form = dim.form();
  for (const Dim& operand : form.operands) declare_names(operand);
  if (form.op == Op::name && !names_.contains(form.name))
    names_.emplace(form.name, declare_scalar(form.name, dim));
}

Tile Arguments::declare_scalar(const std::string& name, const Dim& value) {
  // The prefix keeps a user's name apart from those of the tensors.
  Tile scalar = w_.scalar("n_" + name, i64);
  w_.require(scalar >= 0, fmt::format("{} is not negative", name));
  passed_.emplace_back(value);
  return scalar;
}

Tile Arguments::number(const Dim& dim, DType type) {
  const Dim::Form form = dim.form();
  if (form.op == Op::constant)
    return type == idx ? w_.index(form.constant) : w_.constant(type, form.constant);
  if (form.op == Op::name) return type == idx ? w_.index(names_.at(form.name)) : names_.at(form.name);
  const Tile a = number(form.operands[0], type);
  const Tile b = number(form.operands[1], type);
  switch (form.op) {
    case Op::add: return a + b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::min: return min(a, b);
    default: return max(a, b);
  }
}

Operands Arguments::extents(const Dims& dims) {
  Operands sizes;
  for (const Dim& dim : dims) {
    const bool open = general_ && dim.as_constant() >= least_general_size;
    sizes.emplace_back(open ? w_.index(declare_scalar(std::to_string(passed_.size()), dim)) : number(dim));
  }
  return sizes;
}

Extent Arguments::extent(const Dim& dim, std::int64_t least_general) {
  constexpr std::int64_t largest_factor = 1 << 12;
  const std::optional<std::int64_t> known = dim.as_constant();
  if (known)
    return general_ && *known >= least_general ? dynamic(std::gcd(*known, port_alignment)) : Extent(*known);
  auto [entry, is_new] = extent_names_.try_emplace(dim, to_string(dim));
  // A user's name may read like arithmetic.
  if (is_new && dim.form().op != Op::name) entry->second += fmt::format(" #{}", extent_names_.size());
  return {entry->second, std::gcd(dim.known_factor(), largest_factor)};
}

Tensor Arguments::tensor(const Strided& strided, Parameter::Kind kind) {
  for (const auto& [known, declared] : tensors_) {
    if (known == strided) return declared;
  }
  TensorSpec spec{.dtype = strided.dtype, .blocks = strided.blocks};
  for (const Dim& dim : strided.shape) spec.dims.push_back(extent(dim, least_general_size));
  Strided passed = strided;
  if (!is_row_major(strided)) {
    for (Dim& stride : passed.strides) {
      Extent& known = spec.strides.emplace_back(extent(stride, least_general_stride));
      // TMA needs positive strides. Such a one is 0 only in an empty tensor, where any will do.
      if (!w_.target().hopper || stride.as_constant() || !stride.is_natural()) continue;
      known.positive = true;
      known.name += " or more";
      stride = max(stride, known.multiple_of);
    }
  }
  // A constant has a buffer of its own. Any other tensor lies somewhere in the arena, or in the caller's
  // buffer.
  if (!net_[strided.base].constant || strided.offset != 0)
    spec.offset = dynamic(std::gcd(strided.offset.known_factor(), port_alignment));
  const bool reads = kind == Parameter::Kind::input;
  const std::string name = reads ? fmt::format("x{}", inputs_++) : fmt::format("y{}", outputs_++);
  passed_.emplace_back(std::move(passed));
  const Tensor declared = reads                             ? w_.input(name, spec)
                          : kind == Parameter::Kind::output ? w_.output(name, spec)
                                                            : w_.inout(name, spec);
  return tensors_.emplace_back(strided, declared).second;
}

}  // namespace ckw::graph
