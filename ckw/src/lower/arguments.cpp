#include "lower/arguments.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/host_value.h"

namespace ckw::lower {
namespace {

using Of = tir::Component::Of;

std::string default_name(const std::string& tensor, const tir::Component& component) {
  if (component.of == Of::offset) return tensor + "_offset";
  if (component.of == Of::stride) return fmt::format("{}_stride{}", tensor, component.first);
  if (component.first == component.last) return fmt::format("{}_dim{}", tensor, component.first);
  return fmt::format("{}_dims{}_to_{}", tensor, component.first, component.last);
}

}  // namespace

Arguments::Arguments(const tir::Program& program, const std::vector<Parameter>& parameters, kir::Builder& b)
    : program_(program),
      b_(b),
      buffers_(program.declarations.size()),
      data_(buffers_.size()),
      scalars_(buffers_.size()) {
  // With one store, that store depends on each load that it could overwrite, so `restrict` can reorder
  // nothing.
  int stores = 0;
  program.walk([&](tir::Id id) { stores += static_cast<int>(program[id].kind == tir::Kind::store); });
  const bool restricted = stores == 1 || std::ranges::all_of(parameters, [](const Parameter& parameter) {
                            return parameter.may_alias.empty();
                          });
  for (int index = 0; index < std::ssize(program.declarations); ++index) {
    const tir::Declaration& declaration = program.declarations[index];
    const Parameter& parameter = declaration.parameter;
    if (parameter.kind != Parameter::Kind::scalar) {
      declare_tensor(index, restricted);
      continue;
    }
    const DType dtype = parameter.spec.dtype;
    const int tag = add({.kind = Argument::Kind::scalar, .dtype = dtype, .parameter = declaration.position});
    scalars_[index] = b.scalar_parameter(tag, parameter.name, dtype);
  }
}

void Arguments::declare_tensor(int tensor, bool restricted) {
  const tir::Declaration& declaration = program_.declarations[tensor];
  const std::string& name = declaration.parameter.name;
  const TensorSpec& spec = declaration.parameter.spec;
  if (declaration.shared()) {
    const kir::Expr size = dim_product({.tensor = tensor, .first = 0, .last = spec.rank() - 1});
    data_[tensor] = buffers_[tensor] = b_.shared_array(name, spec.dtype, size.facts().max, spec.alignment);
    return;
  }
  const int tag =
      add({.kind = Argument::Kind::buffer, .dtype = spec.dtype, .parameter = declaration.position});
  buffers_[tensor] = b_.buffer_parameter(tag, spec.offset.value == 0 ? name : name + "_buffer", spec.dtype,
                                         {.writable = declaration.parameter.kind != Parameter::Kind::input,
                                          .restricted = restricted,
                                          .alignment = spec.alignment});
  data_[tensor] = b_.pointer(name, buffers_[tensor], offset(tensor));
}

int Arguments::add(Argument argument) {
  arguments_.push_back(std::move(argument));
  return static_cast<int>(arguments_.size()) - 1;
}

kir::Expr Arguments::parameter(const tir::Component& component, const Extent& extent, int unit) {
  if (extent.value) return b_.index(*extent.value / unit);
  const auto host = [&] { return tir::host_value(program_, component) / HostExpr::constant(unit); };
  const HostExpr value = extent.name.empty() ? host() : HostExpr();
  const auto known = std::ranges::find_if(known_, [&](const Known& other) {
    return other.label == extent.name && other.unit == unit &&
           (!other.label.empty() || arguments_[other.tag].value == value);
  });
  if (known != known_.end()) return known->value;

  Facts facts{.modulus = extent.multiple_of / unit};
  if (component.of != Of::stride || extent.positive) facts.min = extent.positive ? facts.modulus : 0;
  const int tag = add({.kind = Argument::Kind::component, .value = host()});
  const std::string& tensor = program_.declarations[component.tensor].parameter.name;
  const kir::Expr result = b_.scalar_parameter(
      tag, extent.name.empty() ? default_name(tensor, component) : extent.name, idx, facts);
  known_.push_back({.label = extent.name, .unit = unit, .value = result, .tag = tag});
  return result;
}

kir::Expr Arguments::dim(int tensor, int axis) {
  return parameter({.of = Of::dim_product, .tensor = tensor, .first = axis, .last = axis},
                   program_.declarations[tensor].parameter.spec.dims[axis], 1);
}

kir::Expr Arguments::stride(int tensor, int axis) {
  const TensorSpec& spec = program_.declarations[tensor].parameter.spec;
  if (spec.strides.empty()) {
    return dim_product({.of = Of::dim_product, .tensor = tensor, .first = axis + 1, .last = spec.rank() - 1});
  }
  return parameter({.of = Of::stride, .tensor = tensor, .first = axis}, spec.strides[axis],
                   size_of(spec.dtype));
}

kir::Expr Arguments::offset(int tensor) {
  const TensorSpec& spec = program_.declarations[tensor].parameter.spec;
  return parameter({.of = Of::offset, .tensor = tensor}, spec.offset, size_of(spec.dtype));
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
  if (unknown.size() == 1) return dim(component.tensor, unknown[0]) * constant;
  return parameter(component, dynamic(multiple), 1);
}

kir::Expr Arguments::component(const tir::Component& component) {
  if (component.of == Of::dim_product) return dim_product(component);
  const kir::Expr elements =
      component.of == Of::offset ? offset(component.tensor) : stride(component.tensor, component.first);
  return elements * size_of(program_.declarations[component.tensor].parameter.spec.dtype);
}

}  // namespace ckw::lower
