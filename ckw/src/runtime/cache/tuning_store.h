// Tuning results on disk. They are dear, so they have a file of their own, every write waits for the disk,
// and what a damaged file still holds is saved.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ckw/runtime/cache.h"
#include "runtime/cache/cache_file.h"
#include "runtime/cache/tuning_record.h"

namespace ckw::backend {

class TuningStore {
 public:
  explicit TuningStore(const CacheOptions& options);

  [[nodiscard]] std::optional<TuningRecord> find(const TuningKey& key);
  /// In the order of their ids.
  [[nodiscard]] std::vector<TuningRecord> all();
  /// Replaces the record of its key. If the disk does not take it, it is kept in memory until a later write
  /// works.
  void put(const TuningRecord& record);
  /// As `Cache::merge_tuning`.
  int merge(const std::vector<TuningRecord>& records, Where where);
  /// Fills in what concerns tuning results.
  void describe(CacheStatus& status);

 private:
  /// By id.
  using Records = std::map<std::string, TuningRecord>;

  void rebuild();

  std::mutex mutex_;
  CacheFile file_;
  /// These are newer than the file's.
  Records unsaved_;
};

}  // namespace ckw::backend
