#include "runtime/cache/tuning_store.h"

#include <fstream>
#include <random>
#include <sstream>

#include "core/fail.h"

namespace ckw::backend {
namespace {

using Records = std::map<std::string, TuningRecord>;

/// The number is the version of the table and of its lines.
constexpr const char* tuning_file = "tuning-1.sqlite";

// With the largest pages a line lies in one piece, and with deleted ones overwritten only current lines are
// there, so they can be found in a file that SQLite no longer reads.
constexpr const char* tuning_schema = R"(
  PRAGMA page_size = 65536;
  PRAGMA secure_delete = ON;
  CREATE TABLE IF NOT EXISTS results (id BLOB PRIMARY KEY, line BLOB);)";

/// Whether the record was new or faster.
bool keep_faster(Records& records, const TuningRecord& record) {
  const auto [entry, added] = records.try_emplace(record.key.id(), record);
  if (added || record.seconds >= entry->second.seconds) return added;
  entry->second = record;
  return true;
}

/// Of rows with one line each. Those that fail their checksums are left out.
Records records_in(const Database::Rows& rows) {
  Records records;
  for (const std::vector<std::string>& row : rows) {
    for (const TuningRecord& record : find_records(row[0])) keep_faster(records, record);
  }
  return records;
}

Records read_all(const Database& database) { return records_in(database.query("SELECT line FROM results")); }

/// Inside a transaction, which it ends.
void commit(const Database& database, const Records& records) {
  for (const auto& [id, record] : records)
    database.query("REPLACE INTO results VALUES (?, ?)", {id, to_line(record)});
  database.execute("COMMIT");
}

/// Merges `records` into `known`, and gives those that changed.
Records merge_into(Records& known, const std::vector<TuningRecord>& records) {
  Records changed;
  for (const TuningRecord& record : records) {
    if (keep_faster(known, record)) changed[record.key.id()] = record;
  }
  return changed;
}

}  // namespace

TuningStore::TuningStore(const CacheOptions& options)
    : file_(options.folder, tuning_file, tuning_schema, [this] { rebuild(); }) {}

/// The new file is whole before it takes the name, so a kill loses nothing, and two processes may both do
/// this.
void TuningStore::rebuild() {
  const std::string path = file_.path().string();
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  unsaved_.merge(records_in({{bytes.str()}}));

  const std::string fresh = fmt::format("{}.{:x}", path, std::random_device()());
  try {
    const Database database(fresh, true);
    database.execute(tuning_schema);
    database.execute("BEGIN IMMEDIATE");
    commit(database, unsaved_);
  } catch (const StorageError&) {
    std::filesystem::remove(fresh);
    throw;
  }
  std::filesystem::rename(fresh, path);
  unsaved_.clear();
}

std::optional<TuningRecord> TuningStore::find(const TuningKey& key) {
  const std::string id = key.id();
  const std::scoped_lock lock(mutex_);
  Records stored;
  if (file_.exists()) {
    file_.use([&](const Database& database) {
      stored = records_in(database.query("SELECT line FROM results WHERE id = ?", {id}));
    });
  }
  if (unsaved_.contains(id)) return unsaved_.at(id);
  if (stored.contains(id)) return stored.at(id);
  return std::nullopt;
}

std::vector<TuningRecord> TuningStore::all() {
  const std::scoped_lock lock(mutex_);
  Records stored;
  if (file_.exists()) file_.use([&](const Database& database) { stored = read_all(database); });
  Records records = unsaved_;
  records.merge(stored);
  std::vector<TuningRecord> list;
  for (auto& [id, record] : records) list.push_back(std::move(record));
  return list;
}

void TuningStore::put(const TuningRecord& record) {
  const std::scoped_lock lock(mutex_);
  unsaved_[record.key.id()] = record;
  file_.use([&](const Database& database) {
    database.execute("BEGIN IMMEDIATE");
    commit(database, unsaved_);
    unsaved_.clear();
  });
}

int TuningStore::merge(const std::vector<TuningRecord>& records, Where where) {
  const std::scoped_lock lock(mutex_);
  if (file_.path().empty()) return static_cast<int>(merge_into(unsaved_, records).size());
  int count = 0;
  const bool saved = file_.use([&](const Database& database) {
    database.execute("BEGIN IMMEDIATE");
    Records known = unsaved_;
    known.merge(read_all(database));
    Records changed = merge_into(known, records);
    count = static_cast<int>(changed.size());
    changed.insert(unsaved_.begin(), unsaved_.end());
    commit(database, changed);
    unsaved_.clear();
  });
  if (!saved) fail(ErrorKind::device, where, "the tuning results cannot be stored: {}", file_.problem);
  return count;
}

void TuningStore::describe(CacheStatus& status) {
  status.tuning_results = std::ssize(all());
  const std::scoped_lock lock(mutex_);
  if (!file_.problem.empty()) status.problem = file_.problem;
}

}  // namespace ckw::backend
