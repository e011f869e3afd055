#include "runtime/cache/binary_store.h"

#include "runtime/cache/digest.h"

namespace ckw::backend {
namespace {

/// The number is the version of the tables, so that different releases can share a folder.
constexpr const char* binaries_file = "binaries-1.sqlite";

// Nothing waits for the disk: a killed writer leaves a journal that rolls back, and what a power cut tears,
// the checksums find. `used` counts up with each use.
constexpr const char* binaries_schema = R"(
  PRAGMA synchronous = OFF;
  CREATE TABLE IF NOT EXISTS binaries (key BLOB PRIMARY KEY, used INTEGER, bytes INTEGER, checksum BLOB,
                                       log BLOB, image BLOB);
  CREATE INDEX IF NOT EXISTS by_use ON binaries (used, bytes);)";

constexpr const char* evict = R"(
  DELETE FROM binaries WHERE rowid IN (
    SELECT id FROM (SELECT rowid AS id, sum(bytes) OVER (ORDER BY used DESC) AS total FROM binaries)
    WHERE total > ?))";

std::string checksum(const std::string& key, const Binary& binary) {
  return digest({key, binary.log, binary.image});
}

/// Evicted pages are used again, so the file is as large as it ever had to be. That matters once the limit is
/// lowered.
void shrink_if_sparse(const Database& database) {
  const char* const sparse = R"(
    SELECT 1 FROM pragma_freelist_count, pragma_page_count WHERE freelist_count * 2 > page_count)";
  if (!database.query(sparse).empty()) database.execute("VACUUM");
}

}  // namespace

BinaryStore::BinaryStore(const CacheOptions& options)
    : file_(options.folder, binaries_file, binaries_schema,
            [this] { std::filesystem::remove(file_.path()); }),
      max_bytes_(options.max_bytes) {}

std::optional<Binary> BinaryStore::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  std::optional<Binary> found;
  file_.use([&](const Database& database) {
    Database::Rows rows = database.query("SELECT checksum, log, image FROM binaries WHERE key = ?", {key});
    if (rows.empty()) return;
    Binary binary{.image = std::move(rows[0][2]), .log = std::move(rows[0][1])};
    if (checksum(key, binary) != rows[0][0]) {
      file_.problem = file_.path().string() + ": a binary failed its checksum";
      return;
    }
    // It is a hit even if the next step fails, as it does in a read-only folder.
    found = std::move(binary);
    database.query("UPDATE binaries SET used = (SELECT max(used) + 1 FROM binaries) WHERE key = ?", {key});
  });
  ++(found ? hits_ : misses_);
  return found;
}

void BinaryStore::put(const std::string& key, const Binary& binary) {
  const std::int64_t bytes = std::ssize(binary.image) + std::ssize(binary.log);
  if (bytes > max_bytes_) return;
  const std::string sum = checksum(key, binary);
  const std::scoped_lock lock(mutex_);
  file_.use([&](const Database& database) {
    database.execute("BEGIN IMMEDIATE");
    database.query(
        "REPLACE INTO binaries VALUES (?, (SELECT ifnull(max(used), 0) + 1 FROM binaries), ?, ?, ?, ?)",
        {key, bytes, sum, binary.log, binary.image});
    database.query(evict, {max_bytes_});
    database.execute("COMMIT");
    shrink_if_sparse(database);
  });
}

void BinaryStore::clear() {
  const std::scoped_lock lock(mutex_);
  if (file_.exists())
    file_.use([](const Database& database) { database.execute("DELETE FROM binaries; VACUUM"); });
}

void BinaryStore::describe(CacheStatus& status) {
  const std::scoped_lock lock(mutex_);
  if (file_.exists()) {
    file_.use([&](const Database& database) {
      const Database::Rows rows =
          database.query("SELECT count(*), CAST(total(bytes) AS INTEGER) FROM binaries");
      status.binaries = std::stoll(rows[0][0]);
      status.binary_bytes = std::stoll(rows[0][1]);
    });
  }
  status.hits = hits_;
  status.misses = misses_;
  if (!file_.problem.empty()) status.problem = file_.problem;
}

}  // namespace ckw::backend
