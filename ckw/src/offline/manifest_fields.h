// The keys of a manifest, stated once for reading and for writing. `io(key, member)` does either.
//
// Each struct is taken apart whole, so that a new member fails to compile until it has a key here.
#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ckw/graph/plan.h"

namespace ckw::offline {

template <typename T, typename Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

// The names of each enum's values, in their order.
using EnumNames = std::vector<std::string_view>;
inline EnumNames names_of(Language) { return {"opencl", "cuda"}; }
inline EnumNames names_of(TensorStorage) { return {"buffer", "image"}; }
inline EnumNames names_of(Parameter::Kind) { return {"input", "output", "inout", "scalar"}; }
inline EnumNames names_of(graph::PlanTensor::Place) { return {"input", "output", "constant", "scratch"}; }
inline EnumNames names_of(Argument::Kind) {
  return {"buffer", "scalar", "component", "tensor_map", "samples", "first_groups"};
}
inline EnumNames names_of(DType) {
  EnumNames names(static_cast<int>(idx) + 1);
  for (std::size_t code = 0; code < names.size(); ++code) names[code] = to_string(static_cast<DType>(code));
  return names;
}

void fields(auto& io, Is<Target> auto& target) {
  auto& [name, language, cpu, sm, hopper, vector_bytes, subgroup_size, compute_units, max_threads,
         max_shared_bytes, max_argument_bytes, has_f64] = target;
  io("name", name)("language", language)("cpu", cpu)("sm", sm)("hopper", hopper);
  io("vector_bytes", vector_bytes)("subgroup_size", subgroup_size)("compute_units", compute_units);
  io("max_threads", max_threads)("max_shared_bytes", max_shared_bytes);
  io("max_argument_bytes", max_argument_bytes)("has_f64", has_f64);
}

void fields(auto& io, Is<Extent> auto& extent) {
  auto& [value, name, multiple_of, positive] = extent;
  io("value", value)("name", name)("multiple_of", multiple_of)("positive", positive);
}

void fields(auto& io, Is<InnerBlock> auto& block) {
  auto& [axis, size] = block;
  io("axis", axis)("size", size);
}

void fields(auto& io, Is<TensorSpec> auto& spec) {
  auto& [dtype, dims, strides, offset, alignment, storage, blocks, letters] = spec;
  io("dtype", dtype)("dims", dims)("strides", strides)("offset", offset)("alignment", alignment);
  io("storage", storage)("blocks", blocks)("letters", letters);
}

void fields(auto& io, Is<Parameter> auto& parameter) {
  auto& [name, kind, spec, may_alias, batch] = parameter;
  io("name", name)("kind", kind)("may_alias", may_alias)("batch", batch);
  fields(io, spec);
}

void fields(auto& io, Is<TensorMap> auto& map) {
  auto& [dims, strides, box, swizzle_bytes] = map;
  io("dims", dims)("strides", strides)("box", box)("swizzle_bytes", swizzle_bytes);
}

void fields(auto& io, Is<Argument> auto& argument) {
  auto& [name, kind, dtype, parameter, value, map] = argument;
  io("name", name)("kind", kind)("dtype", dtype)("parameter", parameter);
  if (kind == Argument::Kind::component) io("value", value);
  if (kind == Argument::Kind::tensor_map) io("map", map);
}

void fields(auto& io, Is<Assumption> auto& assumption) {
  auto& [text, holds] = assumption;
  io("text", text)("holds", holds);
}

void fields(auto& io, Is<Report::Access> auto& access) {
  auto& [tensor, writes, vector_width, masked] = access;
  io("tensor", tensor)("writes", writes)("vector_width", vector_width)("masked", masked);
}

void fields(auto& io, Is<Report> auto& report) {
  auto& [accesses, dots, barriers, conversions, conversions_in_loops, private_bytes, slow_paths] = report;
  io("accesses", accesses)("dots", dots)("barriers", barriers)("conversions", conversions);
  io("conversions_in_loops", conversions_in_loops)("private_bytes", private_bytes)("slow_paths", slow_paths);
}

/// Its target is the folder's, and its sources are files.
void fields(auto& io, Is<Kernel> auto& kernel) {
  auto& [entry, target, source, index_type, wide_source, build_options, parameters, arguments, groups,
         per_sample, threads, shared_bytes, assumptions, index_bounds, specialisation, report] = kernel;
  io("entry", entry)("index_type", index_type)("build_options", build_options);
  io("groups", groups)("per_sample", per_sample)("threads", threads)("shared_bytes", shared_bytes);
  io("parameters", parameters)("arguments", arguments)("assumptions", assumptions);
  io("index_bounds", index_bounds)("specialisation", specialisation)("report", report);
}

void fields(auto& io, Is<graph::PlanTensor> auto& tensor) {
  auto& [name, place, index, dtype, dims, strides, blocks, offset] = tensor;
  io("name", name)("place", place)("index", index)("dtype", dtype);
  io("dims", dims)("strides", strides)("blocks", blocks)("offset", offset);
}

void fields(auto& io, Is<graph::PlanPort> auto& port) {
  auto& [tensor, layout, bytes] = port;
  fields(io, tensor);
  io("layout", layout)("bytes", bytes);
}

void fields(auto& io, Is<graph::PlanConstant> auto& constant) {
  auto& [name, size, bytes, kept] = constant;
  io("name", name)("size", size)("kept", kept);
  io.stored("offset", bytes, size);
}

void fields(auto& io, Is<graph::PlanSlot> auto& slot) {
  auto& [sizes] = slot;
  io("sizes", sizes);
}

void fields(auto& io, Is<graph::Step::Argument> auto& argument) {
  auto& [tensor, scalar] = argument;
  io("tensor", tensor);
  if (!tensor) io("scalar", scalar);
}

void fields(auto& io, Is<graph::Step> auto& step) {
  auto& [kernel, arguments, nodes, reasons, flops, bytes] = step;
  io("kernel", kernel)("nodes", nodes)("reasons", reasons)("flops", flops)("bytes", bytes);
  io("arguments", arguments);
}

/// Its target and its kernels are the folder's. Tunables are functions, which no file can hold.
void fields(auto& io, Is<graph::Plan> auto& plan) {
  auto& [target, dims, assumptions, inputs, outputs, constants, slots, kernels, setup, steps, tunables] =
      plan;
  io("dims", dims)("assumptions", assumptions)("inputs", inputs)("outputs", outputs);
  io("constants", constants)("slots", slots)("setup", setup)("steps", steps);
}

}  // namespace ckw::offline
