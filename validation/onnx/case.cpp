#include "case.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <stdexcept>

namespace ckw::test {
namespace {

/// Older test data holds bf16 as u16.
NpyArray read(const std::string& set, std::string_view kind, std::size_t index, DType dtype) {
  NpyArray array = onnx::read_tensor(fmt::format("{}/{}_{}.pb", set, kind, index));
  if (dtype == bf16) array.desc = TensorDesc(bf16, {array.desc.dims().begin(), array.desc.dims().end()});
  return array;
}

std::vector<double> reals_of(const TensorDesc& desc, std::span<const std::byte> bytes) {
  std::vector<double> reals(desc.elements());
  copy_elements(desc, bytes, TensorDesc(f64, {desc.dims().begin(), desc.dims().end()}),
                std::as_writable_bytes(std::span(reals)));
  return reals;
}

std::optional<std::string> compare(const TensorView& output, const NpyArray& expected,
                                   OnnxTolerance tolerance) {
  const DType dtype = output.desc.dtype();
  if (dtype != expected.desc.dtype() || !std::ranges::equal(output.desc.dims(), expected.desc.dims())) {
    return fmt::format("is {}, not {}", to_string(output.desc), to_string(expected.desc));
  }
  std::vector<std::byte> bytes(expected.bytes.size());
  output.download_bytes(dtype, bytes);
  if (bytes == expected.bytes) return {};

  const std::vector<double> got = reals_of(expected.desc, bytes);
  const std::vector<double> wanted = reals_of(expected.desc, expected.bytes);
  if (!is_float(dtype)) tolerance = {0, 0, 0};
  // The older data also truncates to bf16, where the specification now rounds.
  if (dtype == bf16) tolerance.relative = 1.0 / 128;
  double largest = 0;
  for (const double value : wanted) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double bound =
        tolerance.absolute + tolerance.relative * std::abs(wanted[i]) + tolerance.of_largest * largest;
    const bool agrees = std::isfinite(wanted[i])
                            ? std::abs(got[i] - wanted[i]) <= bound
                            : got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    if (!agrees) return fmt::format("has {} at {}, not {}", got[i], i, wanted[i]);
  }
  return is_float(dtype) ? std::nullopt : std::optional<std::string>("differs in its low bits");
}

}  // namespace

std::vector<std::string> folders_in(const std::string& folder) {
  std::vector<std::string> folders;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.is_directory()) folders.push_back(entry.path().string());
  }
  std::ranges::sort(folders);
  return folders;
}

OnnxCase::OnnxCase(const std::string& folder)
    : model_(onnx::Model::load(folder + "/model.onnx")), sets_(folders_in(folder)) {
  if (sets_.empty()) throw std::runtime_error(folder + " has no test data");
}

onnx::ImportOptions OnnxCase::import_options() const {
  onnx::ImportOptions options;
  const std::vector<onnx::Input> inputs = model_.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].needs_value)
      options.values.emplace(inputs[i].name, read(sets_[0], "input", i, inputs[i].dtype));
  }
  return options;
}

onnx::Tensors OnnxCase::inputs_of(const std::string& set, const Device& device) const {
  onnx::Tensors tensors;
  const std::vector<onnx::Input> inputs = model_.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const onnx::Input& input = inputs[i];
    if (input.needs_value) continue;
    const NpyArray array = read(set, "input", i, input.dtype);
    TensorView view = device.tensor(array.desc);
    view.buffer.write(array.bytes);
    if (input.name == "like") {
      // Only its type matters, and the CastLike tests give it another shape than their models declare.
      std::vector<std::int64_t> dims;
      for (const graph::Dim& dim : input.shape) dims.push_back(dim.as_constant().value());
      view = device.tensor(input.dtype, dims);
    }
    tensors.emplace(input.name, view);
  }
  return tensors;
}

std::optional<std::string> OnnxCase::difference(const Device& device, const Target& target,
                                                const OnnxTolerance& tolerance) const {
  const onnx::Session session(device, model_, {import_options(), {.target = target}});
  const std::vector<std::string> names = model_.outputs();
  for (const std::string& set : sets_) {
    const onnx::Tensors outputs = session(inputs_of(set, device));
    for (std::size_t i = 0; i < names.size(); ++i) {
      const TensorView& output = outputs.at(names[i]);
      if (const auto found = compare(output, read(set, "output", i, output.desc.dtype()), tolerance)) {
        return fmt::format("{}: '{}' {}", set, names[i], *found);
      }
    }
  }
  return {};
}

}  // namespace ckw::test
