// What a `Cache` is a handle to.
#pragma once

#include "runtime/cache/binary_store.h"
#include "runtime/cache/tuning_store.h"

namespace ckw::backend {

class Store {
 public:
  explicit Store(const CacheOptions& given) : options(given), binaries(given), tuning(given) {}

  const CacheOptions options;
  BinaryStore binaries;
  TuningStore tuning;
};

}  // namespace ckw::backend
