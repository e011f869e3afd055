#include "ckw/runtime/cache.h"

#include <charconv>
#include <cstdlib>

#include "core/fail.h"
#include "runtime/cache/store.h"

namespace ckw {
namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string default_folder() {
  if (const std::string own = variable("CKW_CACHE_DIR"); !own.empty()) return own == "off" ? "" : own;
  // The XDG specification says to ignore a relative path.
  if (const std::string xdg = variable("XDG_CACHE_HOME"); xdg.starts_with('/')) return xdg + "/ckw";
  const std::string home = variable("HOME");
  return home.empty() ? "" : home + "/.cache/ckw";
}

}  // namespace

CacheOptions CacheOptions::from_environment(Where where) {
  CacheOptions options{.folder = default_folder()};
  if (const std::string limit = variable("CKW_CACHE_MAX_MB"); !limit.empty()) {
    std::uint32_t megabytes = 0;
    const char* const end = limit.data() + limit.size();
    const std::from_chars_result parsed = std::from_chars(limit.data(), end, megabytes);
    if (parsed.ec != std::errc() || parsed.ptr != end)
      fail(where, "CKW_CACHE_MAX_MB is \"{}\", but must be a whole number of megabytes", limit);
    options.max_bytes = std::int64_t{megabytes} << 20;
  }
  return options;
}

Cache::Cache(const CacheOptions& options, Where where) : store_(std::make_shared<backend::Store>(options)) {
  if (options.max_bytes < 0) fail(where, "a cache cannot be limited to {} bytes", options.max_bytes);
}

const CacheOptions& Cache::options() const { return store_->options; }

CacheStatus Cache::status() const {
  CacheStatus status;
  store_->binaries.describe(status);
  store_->tuning.describe(status);
  return status;
}

void Cache::clear_binaries() const { store_->binaries.clear(); }

std::string Cache::export_tuning() const { return backend::to_document(store_->tuning.all()); }

int Cache::merge_tuning(std::string_view json, Where where) const {
  return store_->tuning.merge(backend::parse_document(json, where), where);
}

}  // namespace ckw
