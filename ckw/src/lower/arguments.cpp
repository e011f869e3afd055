#include "lower/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/batches.h"
#include "core/carriers.h"
#include "core/images.h"
#include "ir/host_value.h"

namespace ckw::lower {
namespace {

using Of = tir::Component::Of;

constexpr int plain_tensors = -1;
constexpr int grid_samples = -2;

int column_of(const tir::Component& component, int rank) {
  if (component.of == Of::offset) return sample_row::offset;
  return component.of == Of::stride ? sample_row::stride(rank, component.first)
                                    : sample_row::dim(component.first);
}

int pointee_bytes(const TensorSpec& spec) { return size_of(pointee_type(spec.dtype)); }

std::string default_name(const std::string& tensor, const tir::Component& component) {
  if (component.of == Of::offset) return tensor + "_offset";
  if (component.of == Of::stride) return fmt::format("{}_stride{}", tensor, component.first);
  if (component.first == component.last) return fmt::format("{}_dim{}", tensor, component.first);
  return fmt::format("{}_dims{}_to_{}", tensor, component.first, component.last);
}

/// Which may be `restrict`. A GPU's only effect depends on each load that it could overwrite, so that can
/// reorder nothing. A CPU loads the end of a row before it stores the rest.
std::vector<bool> restricted_parameters(const tir::Program& program,
                                        const std::vector<Parameter>& parameters) {
  int effects = 0;
  program.walk([&](tir::Id id) {
    const tir::Kind kind = program[id].kind;
    effects +=
        static_cast<int>(kind == tir::Kind::store || kind == tir::Kind::atomic || kind == tir::Kind::print);
  });
  std::vector<bool> restricted(parameters.size(), true);
  if (effects == 1 && !program.target.cpu) return restricted;
  for (std::size_t output = 0; output < parameters.size(); ++output) {
    for (const int input : parameters[output].may_alias) restricted[output] = restricted[input] = false;
  }
  return restricted;
}

}  // namespace

Arguments::Arguments(const tir::Program& program, const std::vector<Parameter>& parameters, kir::Builder& b)
    : program_(program),
      b_(b),
      knowledge_(program),
      buffers_(program.declarations.size()),
      data_(buffers_.size()),
      scalars_(buffers_.size()),
      samples_(buffers_.size()) {
  const std::vector<bool> restricted = restricted_parameters(program, parameters);
  for (int index = 0; index < std::ssize(program.declarations); ++index) {
    const tir::Declaration& declaration = program.declarations[index];
    const Parameter& parameter = declaration.parameter;
    if (parameter.kind != Parameter::Kind::scalar) {
      declare_tensor(index, declaration.shared() || restricted[declaration.position]);
      continue;
    }
    const DType dtype = parameter.spec.dtype;
    const int tag = add({.kind = Argument::Kind::scalar, .dtype = dtype, .parameter = declaration.position});
    if (declaration.pinned && Number(*declaration.pinned).fits(dtype)) {
      scalars_[index] = b.constant(dtype, *declaration.pinned);
      continue;
    }
    const bool described = !knowledge_.empty() && is_integer(dtype) && dtype != u64;
    const Facts facts =
        described ? knowledge_.facts(HostExpr::leaf(HostExpr::Op::scalar, declaration.position)) : Facts{};
    scalars_[index] = b.scalar_parameter(tag, parameter.name, dtype, facts);
  }
}

void Arguments::declare_tensor(int tensor, bool restricted) {
  const tir::Declaration& declaration = program_.declarations[tensor];
  const std::string& name = declaration.parameter.name;
  const TensorSpec& spec = declaration.parameter.spec;
  if (declaration.shared()) {
    const kir::Expr size = dim_product({.tensor = tensor, .first = 0, .last = spec.rank() - 1});
    const int alignment = program_.target.cpu ? 64 : spec.alignment;
    data_[tensor] = buffers_[tensor] =
        b_.shared_array(name, pointee_type(spec.dtype), size.facts().max, alignment);
    return;
  }
  if (declaration.is_sample()) {
    buffers_[tensor] = buffers_[declaration.batch];
    return;
  }
  const int tag =
      add({.kind = Argument::Kind::buffer, .dtype = spec.dtype, .parameter = declaration.position});
  buffers_[tensor] =
      b_.buffer_parameter(tag, spec.offset.value == 0 ? name : name + "_buffer", pointee_type(spec.dtype),
                          {.writable = declaration.parameter.kind != Parameter::Kind::input,
                           .restricted = restricted,
                           .alignment = spec.alignment,
                           .image = is_image(spec, program_.target)});
  if (declaration.parameter.batch) {
    declare_batch(tensor);
  } else {
    data_[tensor] = b_.pointer(name, buffers_[tensor], offset(tensor));
  }
}

void Arguments::declare_batch(int batch) {
  const int position = program_.declarations[batch].position;
  const std::string& name = program_.declarations[batch].parameter.name;
  const int table = add({.kind = Argument::Kind::samples, .dtype = i64, .parameter = position});
  samples_[batch].table = b_.buffer_parameter(table, name + "_samples", i64, {.alignment = size_of(i64)});
  // All batches have the count of the first.
  const auto first = std::ranges::find_if(program_.declarations,
                                          [](const tir::Declaration& d) { return d.parameter.batch; });
  if (first->position != position) {
    scalars_[batch] = scalars_[first - program_.declarations.begin()];
    return;
  }
  const HostExpr count = HostExpr::leaf(HostExpr::Op::scalar, position);
  const int tag = add({.kind = Argument::Kind::component, .value = count});
  scalars_[batch] =
      b_.scalar_parameter(tag, "sample_count", idx, intersect({.min = 0}, knowledge_.facts(count)));
}

void Arguments::open_sample(int tensor, kir::Expr number) {
  const tir::Declaration& sample = program_.declarations[tensor];
  const TensorSpec& spec = sample.parameter.spec;
  Samples& own = samples_[tensor];
  if (sample.indirect) {
    const kir::Expr count = scalars_[sample.batch];
    const kir::Expr from_start = number >= 0;
    own.exists = from_start & (number < count);
    number = select(own.exists, number, 0);
    std::erase_if(known_, [&](const Known& known) { return known.owner == tensor; });
  }
  own.row.clear();
  for (int column = 0; column < sample_row::size(spec.rank()); ++column) {
    own.row.push_back(b_.load(samples_[sample.batch].table, number * sample_row::size(spec.rank()) + column));
  }
  const int unit = pointee_bytes(spec);
  const std::int64_t alignment =
      std::gcd(spec.offset.value.value_or(spec.offset.multiple_of), spec.alignment);
  const kir::Expr start = b_.let(sample.parameter.name + "_start", own.row[sample_row::start] / unit,
                                 {.modulus = std::max<std::int64_t>(alignment / unit, 1)});
  data_[tensor] = b_.pointer(sample.parameter.name, buffers_[tensor], start);
}

kir::Expr Arguments::exists(int tensor) {
  return samples_[tensor].exists ? samples_[tensor].exists : b_.constant(boolean, true);
}

kir::Buffer Arguments::first_groups() {
  const int tag = add({.kind = Argument::Kind::first_groups, .dtype = i32});
  return b_.buffer_parameter(tag, "first_groups", i32, {.alignment = size_of(i32)});
}

int Arguments::owner_of(int tensor) const {
  const tir::Declaration& declaration = program_.declarations[tensor];
  if (!declaration.is_sample()) return plain_tensors;
  return declaration.indirect ? tensor : grid_samples;
}

int Arguments::add(Argument argument) {
  arguments_.push_back(std::move(argument));
  return static_cast<int>(arguments_.size()) - 1;
}

kir::Expr Arguments::parameter(const tir::Component& component, const Extent& extent, int unit) {
  if (extent.value) return b_.index(*extent.value / unit);
  // A name is enough to find most components again, and spares building this.
  HostExpr host =
      extent.name.empty() || !knowledge_.empty() ? tir::host_value(program_, component) : HostExpr();
  const int owner = owner_of(component.tensor);
  const auto known = std::ranges::find_if(known_, [&](const Known& other) {
    if (other.unit != unit || (other.owner != owner && other.owner != plain_tensors)) return false;
    return (!other.label.empty() && other.label == extent.name) || knowledge_.same(other.host, host);
  });
  if (known != known_.end()) return known->value;

  if (host.steps.empty()) host = tir::host_value(program_, component);
  Facts facts{.modulus = extent.multiple_of / unit};
  if (component.of != Of::stride || extent.positive) facts.min = extent.positive ? facts.modulus : 0;
  if (!knowledge_.empty()) facts = intersect(facts, knowledge_.facts(host, unit));
  const Parameter& tensor = program_.declarations[component.tensor].parameter;
  const std::string name = extent.name.empty() ? default_name(tensor.name, component) : extent.name;
  kir::Expr result;
  if (owner == plain_tensors) {
    const int tag = add({.kind = Argument::Kind::component, .value = host / HostExpr::constant(unit)});
    result = b_.scalar_parameter(tag, name, idx, facts);
  } else {
    const kir::Expr entry = samples_[component.tensor].row[column_of(component, tensor.spec.rank())];
    result = b_.let(name, b_.cast(entry, idx) / unit, facts);
  }
  known_.push_back(
      {.label = extent.name, .unit = unit, .value = result, .host = std::move(host), .owner = owner});
  return result;
}

kir::Expr Arguments::dim(int tensor, int axis) {
  return parameter({.of = Of::dim_product, .tensor = tensor, .first = axis, .last = axis},
                   program_.declarations[tensor].parameter.spec.dims[axis], 1);
}

kir::Expr Arguments::stride(int tensor, int axis) {
  const TensorSpec& spec = program_.declarations[tensor].parameter.spec;
  if (spec.strides.empty()) {
    return dim_product(
               {.of = Of::dim_product, .tensor = tensor, .first = axis + 1, .last = spec.rank() - 1}) *
           (size_of(spec.dtype) / pointee_bytes(spec));
  }
  return parameter({.of = Of::stride, .tensor = tensor, .first = axis}, spec.strides[axis],
                   pointee_bytes(spec));
}

kir::Expr Arguments::offset(int tensor) {
  const TensorSpec& spec = program_.declarations[tensor].parameter.spec;
  return parameter({.of = Of::offset, .tensor = tensor}, spec.offset, pointee_bytes(spec));
}

kir::Expr Arguments::dim_product(const tir::Component& component) {
  const std::vector<Extent>& dims = program_.declarations[component.tensor].parameter.spec.dims;
  std::int64_t constant = 1;
  std::int64_t multiple = 1;
  std::vector<int> unknown;
  for (int axis = component.first; axis <= component.last; ++axis) {
    constant *= dims[axis].value.value_or(1);
    multiple *= dims[axis].value.value_or(dims[axis].multiple_of);
    if (!dims[axis].value) unknown.push_back(axis);
  }
  if (unknown.empty() || constant == 0) return b_.index(constant);
  if (unknown.size() == 1 || program_.declarations[component.tensor].is_sample()) {
    kir::Expr product = b_.index(constant);
    for (const int axis : unknown) product = product * dim(component.tensor, axis);
    return product;
  }
  return parameter(component, dynamic(multiple), 1);
}

kir::Expr Arguments::tensor_map(int tensor, const TensorMap& map) {
  const tir::Declaration& declaration = program_.declarations[tensor];
  for (const auto& [tag, name] : maps_) {
    if (arguments_[tag].parameter == declaration.position && arguments_[tag].map == map) return name;
  }
  const int tag = add({.kind = Argument::Kind::tensor_map, .parameter = declaration.position, .map = map});
  return maps_.emplace_back(tag, b_.tensor_map_parameter(tag, declaration.parameter.name + "_map")).second;
}

kir::Expr Arguments::component(const tir::Component& component) {
  if (component.of == Of::dim_product) return dim_product(component);
  const kir::Expr elements =
      component.of == Of::offset ? offset(component.tensor) : stride(component.tensor, component.first);
  return elements * pointee_bytes(program_.declarations[component.tensor].parameter.spec);
}

}  // namespace ckw::lower
