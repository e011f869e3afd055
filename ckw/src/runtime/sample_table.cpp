#include "runtime/sample_table.h"

#include <algorithm>

#include "core/batches.h"
#include "core/carriers.h"
#include "core/fail.h"
#include "core/launch.h"
#include "runtime/backend.h"

namespace ckw::backend {
namespace {

/// Each transfer waits for the device, so more runs of changed rows than this go as one.
constexpr std::size_t most_transfers = 8;

struct Run {
  std::size_t begin;
  std::size_t end;
};

std::int64_t table_bytes(int capacity, Where where) {
  if (capacity < 0) fail(where, "a batch cannot have a capacity of {}", capacity);
  // A kernel reads row 0 even of an empty batch.
  return std::int64_t{std::max(capacity, 1)} * sample_row::size(max_tensor_rank) *
         std::int64_t{sizeof(std::int64_t)};
}

std::vector<Run> changed_rows(std::span<const std::int64_t> old, std::span<const std::int64_t> wanted,
                              std::size_t width) {
  std::vector<Run> runs;
  for (std::size_t at = 0; at < wanted.size(); at += width) {
    if (at + width <= old.size() && std::ranges::equal(old.subspan(at, width), wanted.subspan(at, width)))
      continue;
    if (runs.empty() || runs.back().end != at) runs.push_back({at, at});
    runs.back().end += width;
  }
  if (runs.size() > most_transfers) runs = {{runs.front().begin, runs.back().end}};
  return runs;
}

}  // namespace

SampleTable::SampleTable(const Device& device, int capacity, Where where)
    : capacity_(capacity), rows_(device.allocate(table_bytes(capacity, where), where)) {}

bool SampleTable::holds_addresses() const { return rows().device->info.target.language == Language::cuda; }

const Memory& SampleTable::base() const {
  return holds_addresses() || samples_.empty() ? rows() : samples_[0].buffer.memory();
}

void SampleTable::check(std::size_t sample, const TensorView& view, Where where) const {
  const Memory& memory = view.buffer.memory();
  const TensorDesc& desc = view.desc;
  if (std::cmp_greater_equal(sample, capacity_))
    fail(where, "the batch is full: its capacity is {}", capacity_);
  if (memory.device != rows().device)
    fail(where, "sample {} belongs to another Device than its batch", sample);
  if (memory.image) fail(where, "sample {} is an image, but a batch holds only views of buffers", sample);
  check_in_buffer(fmt::format("sample {}", sample), desc, memory.bytes, where);
  if (memory.address % stride_unit(desc.dtype()) != 0) {
    fail(where, "the buffer of sample {} is not aligned to its {} elements", sample, to_string(desc.dtype()));
  }

  const std::size_t peer = sample == 0 ? 1 : 0;
  if (peer >= samples_.size()) return;
  const TensorDesc& other = samples_[peer].desc;
  if (desc.dtype() != other.dtype() || desc.rank() != other.rank() ||
      !std::ranges::equal(desc.blocks(), other.blocks())) {
    fail(where,
         "the samples of a batch have one dtype, rank and blocking, but sample {} is {} and sample {} is {}",
         sample, to_string(desc), peer, to_string(other));
  }
  if (!holds_addresses() && memory.allocation != samples_[peer].buffer.memory().allocation) {
    fail(where,
         "sample {} lies in another Buffer than sample {}, and an OpenCL table cannot hold pointers. Make "
         "them views "
         "of one buffer, as TensorBatch::allocate does.",
         sample, peer);
  }
}

void SampleTable::set(std::size_t sample, const TensorView& view, Where where) {
  check(sample, view, where);
  if (sample == samples_.size()) {
    samples_.push_back(view);
  } else {
    samples_[sample] = view;
  }
  ++version_;
}

void SampleTable::truncate(std::size_t size) {
  samples_.erase(samples_.begin() + static_cast<std::ptrdiff_t>(size), samples_.end());
  ++version_;
}

std::vector<std::int64_t> SampleTable::encode() const {
  const int rank = samples_.empty() ? max_tensor_rank : samples_[0].desc.rank();
  std::vector<std::int64_t> entries(std::max<std::size_t>(samples_.size(), 1) * sample_row::size(rank));
  auto row = entries.begin();
  for (const auto& [buffer, desc] : samples_) {
    row[sample_row::start] =
        static_cast<std::int64_t>(buffer.memory().address - base().address) + desc.offset();
    row[sample_row::offset] = desc.offset();
    std::ranges::copy(desc.dims(), row + sample_row::dim(0));
    std::ranges::copy(desc.strides(), row + sample_row::stride(rank, 0));
    row += sample_row::size(rank);
  }
  return entries;
}

void SampleTable::upload(Where where) {
  const std::scoped_lock lock(mutex_);
  if (uploaded_version_ == version_) return;
  const std::vector<std::int64_t> wanted = encode();
  const std::size_t width = wanted.size() / std::max<std::size_t>(samples_.size(), 1);
  for (const auto [begin, end] : changed_rows(mirror_, wanted, width)) {
    const auto entries = std::span(wanted).subspan(begin, end - begin);
    rows_.write(std::as_bytes(entries), static_cast<std::int64_t>(begin * sizeof(std::int64_t)), where);
    mirror_.resize(std::max(mirror_.size(), end));
    std::ranges::copy(entries, mirror_.begin() + static_cast<std::ptrdiff_t>(begin));
    rows_uploaded_ += static_cast<std::int64_t>(entries.size() / width);
  }
  uploaded_version_ = version_;
}

}  // namespace ckw::backend
