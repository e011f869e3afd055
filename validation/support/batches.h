// Ragged batches for tests.
#pragma once

#include <vector>

#include "ckw/host_data.h"
#include "ckw/runtime.h"
#include "support/array.h"

namespace ckw::test {

/// Samples with these dims and strides that hold `values`. The buffer is written in one transfer, because
/// Oclgrind 21.10 forgets which of a buffer's bytes are initialised when the host writes a part of it.
inline TensorBatch batch_of(const Device& device, const std::vector<TensorDesc>& samples,
                            const std::vector<Array>& values) {
  TensorBatch batch = TensorBatch::allocate(device, samples);
  std::vector<std::byte> bytes(batch.at(0).buffer.size());
  for (int t = 0; t < batch.size(); ++t)
    copy_elements(values[t].desc(), values[t].bytes(), batch.at(t).desc, bytes);
  batch.at(0).buffer.write(bytes);
  return batch;
}

}  // namespace ckw::test
