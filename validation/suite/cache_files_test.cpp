// The cache's files under eviction, other processes, damage and failing disks. None of this needs a device.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "runtime/cache/store.h"
#include "support/caches.h"

namespace ckw::test {
namespace {

namespace fs = std::filesystem;
using backend::Binary;
using backend::TuningRecord;
using testing::HasSubstr;

Binary binary(int number) { return {.image = fmt::format("{:-^20000}", fmt::format("<{}>", number))}; }

TuningRecord result(int number, double seconds = 1) {
  return {.key = {.problem = fmt::format("problem \"{}\"\n", number), .device = "card"},
          .config = {{"size", number}},
          .seconds = seconds};
}

void put_both(const Cache& cache, int number) {
  cache.store().binaries.put(std::to_string(number), binary(number));
  cache.store().tuning.put(result(number));
}

/// A binary that is there must be the right one.
bool has_binary(const Cache& cache, int number) {
  const std::optional<Binary> found = cache.store().binaries.find(std::to_string(number));
  EXPECT_TRUE(!found || found->image == binary(number).image) << number;
  return found.has_value();
}

bool has_result(const Cache& cache, int number) {
  const std::optional<TuningRecord> found = cache.store().tuning.find(result(number).key);
  return found && found->config == result(number).config;
}

pid_t start(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  return child;
}

bool succeeds(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

void overwrite(const fs::path& file, std::int64_t offset, const std::string& bytes) {
  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(offset) << bytes;
}

std::int64_t offset_of(const fs::path& file, const std::string& text) {
  std::string bytes(fs::file_size(file), '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return static_cast<std::int64_t>(bytes.find(text));
}

class CacheFiles : public testing::Test {
 protected:
  [[nodiscard]] Cache open(std::int64_t max_bytes = 1 << 30) const {
    return Cache({.folder = folder.string(), .max_bytes = max_bytes});
  }
  void fill(int count) const {
    for (int i = 0; i < count; ++i) put_both(open(), i);
  }

  TemporaryFolder parent;
  fs::path folder = fs::path(parent.path()) / "it's ?a=b";
  fs::path binaries = folder / "binaries-1.sqlite";
  fs::path tuning = folder / "tuning-1.sqlite";
};

TEST_F(CacheFiles, EvictTheBinariesUsedLongestAgoAndNoResult) {
  fill(20);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  const Cache cache = open(65000);
  EXPECT_TRUE(has_binary(cache, 4));
  put_both(cache, 20);
  for (int i = 0; i <= 20; ++i) EXPECT_EQ(has_binary(cache, i), i == 4 || i >= 19) << i;
  EXPECT_EQ(cache.status().binary_bytes, 60000);
  EXPECT_LT(fs::file_size(binaries), 130000);
  cache.clear_binaries();
  EXPECT_EQ(cache.status().binaries, 0);
  EXPECT_EQ(cache.status().tuning_results, 21);
  EXPECT_EQ(cache.status().problem, "");
}

TEST_F(CacheFiles, AreSharedByProcessesAndThreads) {
  const auto write_from = [](const Cache& cache, int first) {
    // Each write syncs, and on a slow disk many would outlast the wait for the lock.
    for (int i = first; i < first + 2; ++i) put_both(cache, i);
  };
  std::vector<pid_t> children;
  children.reserve(6);
  for (int process = 0; process < 6; ++process) {
    children.push_back(start([&] {
      const Cache cache = open();
      std::thread other(write_from, cache, 4 * process);
      write_from(cache, (4 * process) + 2);
      other.join();
      return cache.status().problem.empty();
    }));
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeds(child));
  for (int i = 0; i < 24; ++i) EXPECT_TRUE(has_binary(open(), i) && has_result(open(), i)) << i;
}

TEST_F(CacheFiles, RollBackWhatAKilledWriterBegan) {
  fill(3);
  for (const auto& [file, sql] : {std::pair(binaries, "UPDATE binaries SET image = zeroblob(3000000)"),
                                  std::pair(tuning, "UPDATE results SET line = zeroblob(3000000)")}) {
    EXPECT_FALSE(succeeds(start([path = file, update = sql] {
      const backend::Database database(path, true);
      database.execute("BEGIN");
      database.execute(update);
      return raise(SIGKILL) != 0;
    })));
    // The change was too large for SQLite's memory, so part of it has reached the file.
    EXPECT_GT(fs::file_size(file), 3000000);
  }
  const Cache cache = open();
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(has_binary(cache, i) && has_result(cache, i)) << i;
  EXPECT_EQ(cache.status().problem, "");
}

TEST_F(CacheFiles, DropOnlyWhatFailsItsChecksum) {
  fill(3);
  overwrite(binaries, offset_of(binaries, "<1>"), "<7>");
  overwrite(tuning, offset_of(tuning, "\"size\":1"), "\"size\":7");
  const Cache cache = open();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(has_binary(cache, i), i != 1);
  EXPECT_FALSE(cache.store().tuning.find(result(1).key));
  EXPECT_EQ(cache.status().tuning_results, 2);
  EXPECT_THAT(cache.status().problem, HasSubstr("checksum"));
  put_both(cache, 1);
  EXPECT_TRUE(has_binary(cache, 1) && has_result(cache, 1));
}

TEST_F(CacheFiles, SaveTuningResultsFromAFileThatSqliteCannotRead) {
  const std::vector<std::function<void(const fs::path&)>> damages{
      [](const fs::path& file) { overwrite(file, 0, std::string(100, 'x')); },
      [](const fs::path& file) { overwrite(file, 100, std::string(100, 'x')); },
      [](const fs::path& file) { overwrite(file, offset_of(file, "CREATE TABLE"), "CREATE FABLE"); },
      [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) * 2 / 3); }};
  for (const auto& damage : damages) {
    fill(4);
    damage(binaries);
    damage(tuning);
    const Cache cache = open();
    for (int i = 0; i < 4; ++i) EXPECT_TRUE(!has_binary(cache, i) && has_result(cache, i)) << i;
    EXPECT_NE(cache.status().problem, "");
    put_both(cache, 4);
    const Cache later = open();
    EXPECT_TRUE(has_binary(later, 4));
    EXPECT_EQ(later.status().tuning_results, 5);
    EXPECT_EQ(later.status().problem, "");
    fs::remove_all(folder);
  }
}

TEST_F(CacheFiles, KeepResultsInMemoryUntilAFullDiskHasRoom) {
  fill(1);
  EXPECT_TRUE(succeeds(start([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit{.rlim_cur = 4096, .rlim_max = RLIM_INFINITY};
    setrlimit(RLIMIT_FSIZE, &limit);
    const Cache cache = open();
    put_both(cache, 1);
    const auto merge = [&] { cache.merge_tuning(backend::to_document({result(9)})); };
    const bool coped = has_binary(cache, 0) && !has_binary(cache, 1) && has_result(cache, 1) &&
                       !cache.status().problem.empty() &&
                       refuses(merge, "cannot be stored", ErrorKind::device);
    limit.rlim_cur = RLIM_INFINITY;
    setrlimit(RLIMIT_FSIZE, &limit);
    put_both(cache, 2);
    return coped;
  })));
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(has_result(open(), i)) << i;
  EXPECT_EQ(open().status().tuning_results, 3);
}

TEST_F(CacheFiles, AreReadFromAReadOnlyFolder) {
  fill(1);
  for (const fs::path& path : {fs::path(parent.path()), folder, binaries, tuning})
    fs::permissions(path, fs::perms(0555));
  EXPECT_TRUE(succeeds(start([&] {
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0 && setuid(nobody) != 0) return false;
    const Cache cache = open();
    put_both(cache, 1);
    return has_binary(cache, 0) && has_result(cache, 0) && !has_binary(cache, 1) && has_result(cache, 1) &&
           cache.status().problem.find("readonly") != std::string::npos;
  })));
  for (const fs::path& path : {fs::path(parent.path()), folder}) fs::permissions(path, fs::perms::owner_all);
}

TEST_F(CacheFiles, MergeKeepsTheFasterResultAndRefusesBadFilesWhole) {
  const Cache other = Cache::none();
  for (const int i : {0, 1, 2}) other.store().tuning.put(result(i, 0.5 + i));
  fill(2);
  const std::string exported = other.export_tuning();
  EXPECT_EQ(open().merge_tuning(exported), 2);
  EXPECT_EQ(open().merge_tuning(exported), 0);
  const auto seconds = [&](int i) {
    return open().store().tuning.find(result(i).key).value_or(TuningRecord()).seconds;
  };
  EXPECT_EQ((std::vector{seconds(0), seconds(1), seconds(2)}), (std::vector{0.5, 1.0, 2.5}));

  const auto rejects = [&](const std::string& json, const char* text) {
    return refuses([&] { open().merge_tuning(json); }, text);
  };
  EXPECT_TRUE(rejects(exported.substr(0, exported.size() / 2), "cannot be read"));
  EXPECT_TRUE(rejects("[]", "not a file of tuning results"));
  EXPECT_TRUE(rejects(R"({"format": "ckw-tuning", "version": 2})", "version 2"));
  EXPECT_TRUE(rejects(R"({"format": "ckw-tuning", "version": 1, "results": [{}]})", "problem"));
  EXPECT_TRUE(rejects(backend::to_document({result(5), result(6, -1)}), "negative"));
  EXPECT_EQ(open().status().tuning_results, 3);
}

TEST(CacheOptions, FollowTheEnvironment) {
  EXPECT_TRUE(succeeds(start([] {
    const auto with = [](const char* name, const char* value) {
      setenv(name, value, 1);
      return CacheOptions::from_environment();
    };
    unsetenv("CKW_CACHE_DIR");
    setenv("HOME", "/home/a", 1);
    return with("XDG_CACHE_HOME", "relative").folder == "/home/a/.cache/ckw" &&
           with("XDG_CACHE_HOME", "/x").folder == "/x/ckw" &&
           with("CKW_CACHE_DIR", "here").folder == "here" && with("CKW_CACHE_DIR", "off").folder.empty() &&
           with("CKW_CACHE_MAX_MB", "3").max_bytes == 3 << 20 &&
           refuses([&] { with("CKW_CACHE_MAX_MB", "3 GB"); }, "whole number");
  })));
}

}  // namespace
}  // namespace ckw::test
