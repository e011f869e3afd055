#include "ckw/runtime/tensor_batch.h"

#include "core/fail.h"
#include "core/launch.h"
#include "runtime/sample_table.h"

namespace ckw {
namespace {

constexpr std::int64_t sample_alignment = 64;

void check_sample(int sample, int size, Where where) {
  if (sample < 0 || sample >= size) fail(where, "there is no sample {} in a batch of {}", sample, size);
}

}  // namespace

TensorBatch::TensorBatch(const Device& device, int capacity, Where where)
    : table_(std::make_shared<backend::SampleTable>(device, capacity, where)) {}

TensorBatch TensorBatch::allocate(const Device& device, const std::vector<TensorDesc>& samples, Where where) {
  std::vector<TensorDesc> placed;
  placed.reserve(samples.size());
  std::int64_t bytes = 0;
  for (const TensorDesc& sample : samples) {
    check_in_buffer("a sample", sample, device.info().max_buffer_bytes, where);
    placed.push_back(sample.with_offset(sample.offset() + bytes, where));
    bytes += (sample.end_byte() + sample_alignment - 1) / sample_alignment * sample_alignment;
  }
  const Buffer buffer = device.allocate(bytes, where);
  TensorBatch batch(device, static_cast<int>(samples.size()), where);
  for (const TensorDesc& sample : placed) batch.push({buffer, sample}, where);
  return batch;
}

int TensorBatch::size() const { return static_cast<int>(table_->samples().size()); }
int TensorBatch::capacity() const { return table_->capacity(); }
std::int64_t TensorBatch::rows_uploaded() const { return table_->rows_uploaded(); }

TensorView TensorBatch::at(int sample, Where where) const {
  check_sample(sample, size(), where);
  return table_->samples()[sample];
}

void TensorBatch::push(const TensorView& view, Where where) const { table_->set(size(), view, where); }

void TensorBatch::set(int sample, const TensorView& view, Where where) const {
  check_sample(sample, size(), where);
  table_->set(sample, view, where);
}

void TensorBatch::pop(Where where) const {
  if (size() == 0) fail(where, "cannot pop from an empty batch");
  table_->truncate(size() - 1);
}

void TensorBatch::clear() const { table_->truncate(0); }

}  // namespace ckw
