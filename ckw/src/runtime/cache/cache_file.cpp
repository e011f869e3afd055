#include "runtime/cache/cache_file.h"

#include <utility>

namespace ckw::backend {

CacheFile::CacheFile(const std::string& folder, const char* name, const char* set_up, Repair repair)
    : set_up_(set_up), repair_(std::move(repair)) {
  // Absolute, so that the process may change its own folder, and SQLite takes no name for a URI.
  std::error_code error;
  if (!folder.empty()) path_ = std::filesystem::absolute(std::filesystem::path(folder) / name, error);
  if (error) problem = folder + ": " + error.message();
}

bool CacheFile::exists() const {
  std::error_code error;
  return std::filesystem::exists(path_, error);
}

void CacheFile::attempt(const std::function<void(const Database&)>& action) const {
  const Database database(path_, wait_);
  database.execute(set_up_);
  action(database);
}

bool CacheFile::use(const std::function<void(const Database&)>& action) {
  if (path_.empty()) return false;
  try {
    try {
      attempt(action);
    } catch (const StorageError& error) {
      if (error.kind != StorageError::Kind::damaged) throw;
      problem = error.what();
      repair_();
      attempt(action);
    }
    wait_ = true;
    return true;
  } catch (const StorageError& error) {
    problem = error.what();
    wait_ = wait_ && error.kind != StorageError::Kind::busy;
  } catch (const std::filesystem::filesystem_error& error) {
    problem = error.what();
  }
  return false;
}

}  // namespace ckw::backend
