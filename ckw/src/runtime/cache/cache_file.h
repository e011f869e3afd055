// One of the cache's SQLite files, and what happens when it fails.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "runtime/cache/database.h"

namespace ckw::backend {

/// Each use has a connection of its own, so it does not matter if another process replaces the file, or the
/// user deletes the folder. One thread at a time calls it.
class CacheFile {
 public:
  /// Makes a damaged file usable. It may throw `StorageError` or `filesystem_error`.
  using Repair = std::function<void()>;

  /// An empty `folder` means no file. `set_up` is SQL that each connection runs first.
  CacheFile(const std::string& folder, const char* name, const char* set_up, Repair repair);

  /// Whether `action` ran to its end. If the file is damaged, it runs again after the repair.
  bool use(const std::function<void(const Database&)>& action);

  [[nodiscard]] bool exists() const;
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// The last fault.
  std::string problem;

 private:
  void attempt(const std::function<void(const Database&)>& action) const;

  std::filesystem::path path_;
  const char* set_up_;
  Repair repair_;
  /// Cleared when a wait runs out, so that a stopped process that holds a lock delays this one only once.
  bool wait_ = true;
};

}  // namespace ckw::backend
