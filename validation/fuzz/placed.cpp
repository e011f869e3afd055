#include "fuzz/placed.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "fuzz/arguments.h"

namespace ckw::fuzz {
namespace {

std::string difference(const test::Array& array, const Memory& expected) {
  const Memory actual = elements_of(array);
  std::string text;
  int wrong = 0;
  for (std::int64_t flat = 0; flat < actual.size(); ++flat) {
    if (expected[flat].allows(actual[flat]) || ++wrong > 4) continue;
    text += fmt::format("\n  element {} is {}, not {}{}", flat, to_string(actual[flat], array.dtype()),
                        to_string(expected[flat], array.dtype()), expected.written(flat) ? "" : " as before");
  }
  return wrong == 0 ? "" : fmt::format("{} has {} wrong elements:{}", to_string(array.desc()), wrong, text);
}

}  // namespace

Placed::Placed(const Device& device, const Parameter& parameter, const std::vector<test::Array>& arrays,
               bool without_guards)
    : parameter_(parameter), arrays_(arrays) {
  if (parameter.batch) {
    place_samples(device);
  } else if (parameter.spec.storage == TensorStorage::image) {
    image_.emplace(device.image(arrays[0].dtype(), arrays[0].dims()))
        .upload_bytes(arrays[0].dtype(), arrays[0].bytes());
  } else if (parameter.kind != Parameter::Kind::scalar) {
    buffer_.emplace(device, arrays[0], without_guards);
  }
}

LaunchArgument Placed::argument() const {
  if (batch_) return *batch_;
  if (image_) return *image_;
  if (buffer_) return buffer_->view();
  return arrays_[0].number(0);
}

std::string Placed::fault(const Tensors& expected) const {
  if (batch_) return fault_in_samples(expected);
  const bool written =
      parameter_.kind == Parameter::Kind::output || parameter_.kind == Parameter::Kind::inout;
  test::Array result = arrays_[0];
  if (image_ && written) image_->download_bytes(result.dtype(), result.bytes());
  const std::string stray = buffer_ ? buffer_->collect(written ? &result : nullptr) : "";
  return stray.empty() && written ? difference(result, expected[0]) : stray;
}

std::int64_t Placed::start_of(int sample) const {
  return batch_.value().at(sample).desc.offset() - arrays_[sample].desc().offset();
}

void Placed::place_samples(const Device& device) {
  std::vector<TensorDesc> descs;
  std::ranges::transform(arrays_, std::back_inserter(descs), &test::Array::desc);
  const TensorBatch& batch = batch_.emplace(TensorBatch::allocate(device, descs));
  if (arrays_.empty()) return;
  std::vector<std::byte> bytes(batch.at(0).buffer.size());
  for (int t = 0; t < batch.size(); ++t)
    std::copy_n(arrays_[t].bytes().begin(), descs[t].end_byte(), bytes.begin() + start_of(t));
  batch.at(0).buffer.write(bytes);
}

std::string Placed::fault_in_samples(const Tensors& expected) const {
  if (arrays_.empty()) return "";
  const Buffer buffer = batch_.value().at(0).buffer;
  std::vector<std::byte> bytes(buffer.size());
  buffer.read(bytes);
  for (int t = 0; t < std::ssize(arrays_); ++t) {
    test::Array result = arrays_[t];
    std::copy_n(bytes.begin() + start_of(t), result.desc().end_byte(), result.bytes().begin());
    if (const std::string text = difference(result, expected[t]); !text.empty())
      return fmt::format("sample {}, {}", t, text);
  }
  return "";
}

}  // namespace ckw::fuzz
