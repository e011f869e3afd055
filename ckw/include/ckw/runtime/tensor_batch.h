// A ragged batch: many tensors that are passed as one argument.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ckw/error.h"
#include "ckw/runtime/tensor_view.h"

namespace ckw {

class Device;
namespace backend {
class SampleTable;
}

/// A handle: copies share the list. Each sample has its own dims, strides and address; all have one dtype,
/// rank and blocking. On OpenCL, whose tables cannot hold pointers, they are views of one buffer.
///
/// A launch uploads the table rows that have changed since the last. Several host threads may launch with a
/// batch at once, but none may change it meanwhile.
class TensorBatch {
 public:
  /// Empty, with room for `capacity` samples.
  TensorBatch(const Device& device, int capacity, Where where = Where::current());
  /// Full of new tensors with these dims and strides and undefined contents, in one new buffer. Each is
  /// moved on by a multiple of 64 bytes.
  [[nodiscard]] static TensorBatch allocate(const Device& device, const std::vector<TensorDesc>& samples,
                                            Where where = Where::current());

  [[nodiscard]] int size() const;
  [[nodiscard]] int capacity() const;
  [[nodiscard]] TensorView at(int sample, Where where = Where::current()) const;

  void push(const TensorView& view, Where where = Where::current()) const;
  void set(int sample, const TensorView& view, Where where = Where::current()) const;
  void pop(Where where = Where::current()) const;
  void clear() const;

  /// How many rows of the table have gone to the device so far.
  [[nodiscard]] std::int64_t rows_uploaded() const;

  [[nodiscard]] const std::shared_ptr<backend::SampleTable>& table() const { return table_; }

 private:
  std::shared_ptr<backend::SampleTable> table_;
};

}  // namespace ckw
