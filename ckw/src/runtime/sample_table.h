// The state behind a TensorBatch: its samples, and their table on the device.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "ckw/runtime/device.h"

namespace ckw::backend {

class SampleTable {
 public:
  SampleTable(const Device& device, int capacity, Where where);

  [[nodiscard]] const std::vector<TensorView>& samples() const { return samples_; }
  [[nodiscard]] int capacity() const { return capacity_; }
  /// Counts the changes to the samples.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] std::int64_t rows_uploaded() const { return rows_uploaded_; }

  /// `sample` is an existing one, or the next.
  void set(std::size_t sample, const TensorView& view, Where where);
  void truncate(std::size_t size);

  /// What the rows' addresses count from. In CUDA that is the table itself, which never moves.
  [[nodiscard]] const Memory& base() const;
  [[nodiscard]] const Memory& rows() const { return rows_.memory(); }
  /// Brings the device's rows up to date.
  void upload(Where where);

 private:
  [[nodiscard]] bool holds_addresses() const;
  void check(std::size_t sample, const TensorView& view, Where where) const;
  [[nodiscard]] std::vector<std::int64_t> encode() const;

  int capacity_;
  Buffer rows_;
  std::vector<TensorView> samples_;
  std::uint64_t version_ = 1;

  // Guards all below, which launches change.
  std::mutex mutex_;
  /// What the device holds.
  std::vector<std::int64_t> mirror_;
  std::uint64_t uploaded_version_ = 0;
  std::int64_t rows_uploaded_ = 0;
};

}  // namespace ckw::backend
