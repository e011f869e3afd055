#include "runtime/tuner/workload.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/dense.h"
#include "core/fail.h"
#include "runtime/passed.h"

namespace ckw::tuner {
namespace {

/// What an output holds before a run, so that a candidate that skips an element does not inherit a right one.
/// It is finite in every float type, so that an atomic sum onto it can still be compared.
constexpr std::byte stale{0x3B};

/// A few roundings of the type, or for the wide ones, what another order does to a long sum.
double tolerance_of(DType dtype) {
  switch (dtype) {
    case f64: return 1e-11;
    case f32: return 1e-4;
    case f16: return 4e-3;
    case bf16: return 3e-2;
    case f8e4m3: return 0.125;
    case f8e5m2: return 0.25;
    default: return 0;
  }
}

/// A kernel with 16-bit floats may round its intermediate values to them.
double default_tolerance(const Kernel& kernel, DType output) {
  double tolerance = tolerance_of(output);
  for (const Parameter& parameter : kernel.parameters) {
    if (size_of(parameter.spec.dtype) >= 2)
      tolerance = std::max(tolerance, tolerance_of(parameter.spec.dtype));
  }
  return tolerance;
}

std::vector<double> as_doubles(const TensorDesc& desc, std::span<const std::byte> bytes) {
  std::vector<double> values(desc.elements());
  copy_elements(desc.with_offset(desc.offset() - desc.first_byte()), bytes, dense_like(desc, f64),
                std::as_writable_bytes(std::span(values)));
  return values;
}

/// The root of the mean square of the finite values.
double typical_size(const std::vector<double>& values) {
  double squares = 0;
  for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
  return std::sqrt(squares / static_cast<double>(values.size()));
}

std::optional<std::string> float_difference(const std::vector<double>& got,
                                            const std::vector<double>& expected, double tolerance) {
  const double typical = typical_size(expected);
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool close = std::isfinite(expected[i])
                           ? std::abs(got[i] - expected[i]) <= tolerance * (std::abs(expected[i]) + typical)
                           : got[i] == expected[i] || (std::isnan(got[i]) && std::isnan(expected[i]));
    if (!close)
      return fmt::format("element {} is {}, where the initial config gives {}", i, got[i], expected[i]);
  }
  return std::nullopt;
}

}  // namespace

Workload::Workload(Device device, const Program& initial, std::span<const LaunchArgument> arguments,
                   std::optional<double> tolerance, Where where)
    : device_(std::move(device)), where_(where), arguments_(arguments.begin(), arguments.end()) {
  const Kernel& kernel = initial.kernel();
  backend::Passed passed;
  passed.bind(arguments);
  passed.check(kernel, device_.backend(), where);

  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    if (parameter.kind != Parameter::Kind::output && parameter.kind != Parameter::Kind::inout) continue;
    const double allowed = tolerance.value_or(default_tolerance(kernel, parameter.spec.dtype));
    if (arguments[i].batch != nullptr) {
      arguments_[i] = copy(parameter, *arguments[i].batch, allowed);
    } else if (arguments[i].tensor != nullptr) {
      const TensorDesc& desc = arguments[i].tensor->desc;
      const TensorView fresh =
          parameter.spec.storage == TensorStorage::image
              ? device_.image(desc.dtype(), {desc.dims().begin(), desc.dims().end()}, where)
              : device_.tensor(desc, where);
      arguments_[i] = copy(parameter, *arguments[i].tensor, fresh.buffer, allowed);
    }
  }
  run_afresh(initial);
  for (Written& written : written_) {
    written.expected = bytes_of(written.view);
    if (is_float(written.view.desc.dtype())) written.values = as_doubles(written.view.desc, written.expected);
  }
}

const TensorView& Workload::copy(const Parameter& parameter, const TensorView& given, const Buffer& buffer,
                                 double tolerance) {
  const TensorDesc& desc = given.desc;
  std::vector<std::byte> before = parameter.kind == Parameter::Kind::inout
                                      ? bytes_of(given)
                                      : std::vector(desc.end_byte() - desc.first_byte(), stale);
  written_.push_back({parameter.name, {buffer, desc}, tolerance, std::move(before)});
  return written_.back().view;
}

const TensorBatch& Workload::copy(const Parameter& parameter, const TensorBatch& given, double tolerance) {
  // Each sample keeps its offset, on which the kernel may rely. Samples that share a buffer share its copy.
  std::map<const backend::Memory*, Buffer> buffers;
  const TensorBatch& batch = batches_.emplace_back(device_, given.capacity(), where_);
  for (int i = 0; i < given.size(); ++i) {
    const TensorView sample = given.at(i);
    const backend::Memory* const memory = &sample.buffer.memory();
    if (!buffers.contains(memory)) buffers.emplace(memory, device_.allocate(sample.buffer.size(), where_));
    batch.push(copy(parameter, sample, buffers.at(memory), tolerance), where_);
  }
  return batch;
}

std::vector<std::byte> Workload::bytes_of(const TensorView& view) const {
  std::vector<std::byte> bytes(view.desc.end_byte() - view.desc.first_byte());
  view.buffer.read(bytes, view.desc.first_byte(), where_);
  return bytes;
}

void Workload::run_afresh(const Program& program) const {
  for (const Written& written : written_)
    written.view.buffer.write(written.before, written.view.desc.first_byte(), where_);
  program.launch(arguments_, where_);
}

std::optional<std::string> Workload::difference(const Program& program) const {
  run_afresh(program);
  for (const Written& written : written_) {
    if (!written.values.empty() &&
        std::ranges::all_of(written.values, [](double value) { return std::isnan(value); }))
      return written.name + " cannot be checked: with these inputs, the initial config gives only NaN";
    const std::vector<std::byte> got = bytes_of(written.view);
    if (got == written.expected) continue;
    const TensorDesc& desc = written.view.desc;
    if (!is_float(desc.dtype())) return written.name + " differs from what the initial config gives";
    const std::optional<std::string> how =
        float_difference(as_doubles(desc, got), written.values, written.tolerance);
    if (how) return fmt::format("in {}, {}", written.name, *how);
  }
  return std::nullopt;
}

double Workload::time(const Program& program, int launches) const {
  const auto work = [&] {
    for (int i = 0; i < launches; ++i) program.launch(arguments_, where_);
  };
  return device_.time(work, where_) / launches;
}

}  // namespace ckw::tuner
