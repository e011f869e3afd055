#include "runtime/cache/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

namespace ckw::backend {
namespace {

constexpr int lock_wait_milliseconds = 5000;

StorageError::Kind kind_of(int status) {
  switch (status) {
    case SQLITE_BUSY: return StorageError::Kind::busy;
    // The statements are right for the tables as they were made, so a plain error means that those changed.
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return StorageError::Kind::damaged;
    default: return StorageError::Kind::other;
  }
}

/// Whoever can write to the folder can choose the code that runs.
void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  if (std::filesystem::create_directories(folder, error))
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  if (error)
    throw StorageError(StorageError::Kind::other, fmt::format("{}: {}", folder.string(), error.message()));
}

}  // namespace

Database::Database(const std::filesystem::path& file, bool wait)
    : file_(file), handle_(nullptr, sqlite3_close) {
  make_folder(file.parent_path());
  sqlite3* handle = nullptr;
  // A file that cannot be written is opened for reading.
  const int status =
      sqlite3_open_v2(file.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  handle_.reset(handle);
  check(status);
  check(sqlite3_busy_timeout(handle, wait ? lock_wait_milliseconds : 0));
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  throw StorageError(kind_of(status), fmt::format("{}: {}", file_.string(), sqlite3_errmsg(handle_.get())));
}

void Database::execute(const char* sql) const {
  check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

Database::Rows Database::query(const char* sql, std::initializer_list<Value> values) const {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  for (int index = 1; const Value& value : values) {
    const auto* const bytes = std::get_if<std::string_view>(&value);
    check(bytes != nullptr
              ? sqlite3_bind_blob64(statement, index, bytes->data(), bytes->size(), SQLITE_STATIC)
              : sqlite3_bind_int64(statement, index, std::get<std::int64_t>(value)));
    ++index;
  }

  Rows rows;
  int status = sqlite3_step(statement);
  for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
    std::vector<std::string>& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      row.emplace_back(bytes, bytes + sqlite3_column_bytes(statement, column));
    }
  }
  check(status);
  return rows;
}

}  // namespace ckw::backend
