// What is kept from one process to the next: built kernels and tuning results, in SQLite.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ckw/error.h"

namespace ckw {
namespace backend {
class Store;
}

struct CacheOptions {
  /// Empty keeps nothing on disk: no binaries, and tuning results only for as long as the cache lives.
  std::string folder{};
  /// Past this, the binaries that were used longest ago go. Tuning results never do.
  std::int64_t max_bytes = std::int64_t{1} << 30;

  /// The folder is CKW_CACHE_DIR, where "off" means none, else `ckw` in the user's cache folder. The limit is
  /// CKW_CACHE_MAX_MB.
  [[nodiscard]] static CacheOptions from_environment(Where where = Where::current());
};

struct CacheStatus {
  std::int64_t binaries = 0;
  std::int64_t binary_bytes = 0;
  /// One for each problem, device and target.
  std::int64_t tuning_results = 0;
  /// Builds through this handle and its copies that found a binary, and those that did not.
  std::int64_t hits = 0;
  std::int64_t misses = 0;
  /// The last fault that the cache worked around, such as a full disk. Empty if there was none.
  std::string problem{};
};

/// A handle. Threads and processes may share a folder. A fault of the disk or the files is never an error for
/// a build or for the tuner: the cache then holds less, and `status` says why.
class Cache {
 public:
  explicit Cache(const CacheOptions& options, Where where = Where::current());
  [[nodiscard]] static Cache none() { return Cache(CacheOptions{}); }

  [[nodiscard]] const CacheOptions& options() const;
  [[nodiscard]] CacheStatus status() const;
  void clear_binaries() const;

  /// The tuning results of every device, as versioned JSON.
  [[nodiscard]] std::string export_tuning() const;
  /// Adds what `export_tuning` gave, all or nothing. Of two results for one problem, device and target, the
  /// faster stays. Returns how many were new or faster. It is an error if the folder cannot take them.
  int merge_tuning(std::string_view json, Where where = Where::current()) const;

  [[nodiscard]] backend::Store& store() const { return *store_; }

 private:
  std::shared_ptr<backend::Store> store_;
};

}  // namespace ckw
