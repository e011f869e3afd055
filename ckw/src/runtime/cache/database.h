// The little of SQLite that the cache needs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;

namespace ckw::backend {

/// A fault of the disk or the file. It never leaves the cache.
class StorageError : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t { damaged, busy, other };

  StorageError(Kind why, const std::string& message) : std::runtime_error(message), kind(why) {}

  Kind kind;
};

/// One connection. Closing it rolls back a transaction that has not ended.
class Database {
 public:
  /// Text is bound as a blob, so it may hold any bytes.
  using Value = std::variant<std::int64_t, std::string_view>;
  using Rows = std::vector<std::vector<std::string>>;

  /// Creates the file, and its folder for the user alone, if they are missing. `wait` is whether to wait a
  /// while for another process's lock.
  Database(const std::filesystem::path& file, bool wait);

  /// Statements that take no values.
  void execute(const char* sql) const;
  /// One statement. Numbers come back as text.
  Rows query(const char* sql, std::initializer_list<Value> values = {}) const;

 private:
  void check(int status) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace ckw::backend
