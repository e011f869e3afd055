// Built kernels on disk. All of it can be built again, so a damaged file is simply replaced.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "ckw/runtime/cache.h"
#include "runtime/backend.h"
#include "runtime/cache/cache_file.h"

namespace ckw::backend {

class BinaryStore {
 public:
  explicit BinaryStore(const CacheOptions& options);

  /// Whether it takes binaries at all.
  [[nodiscard]] bool enabled() const { return !file_.path().empty() && max_bytes_ > 0; }

  /// Gives only what passes its checksum.
  [[nodiscard]] std::optional<Binary> find(const std::string& key);
  void put(const std::string& key, const Binary& binary);
  void clear();
  /// Fills in what concerns binaries.
  void describe(CacheStatus& status);

 private:
  std::mutex mutex_;
  CacheFile file_;
  std::int64_t max_bytes_;
  std::int64_t hits_ = 0;
  std::int64_t misses_ = 0;
};

}  // namespace ckw::backend
