// Putting generated files in a folder, so that a failure or a kill leaves the folder as it was or as it will
// be.
//
// All files are first written to a hidden folder. That then changes places with the real one in one step,
// with a hard link to each of the user's own files. Where it cannot, as for a folder that holds folders, the
// finished files move over one by one.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "ckw/offline/limits.h"
#include "core/fail.h"
#include "offline/contents.h"
#include "offline/files.h"
#include "offline/manifest.h"

namespace ckw::offline {
namespace {

namespace fs = std::filesystem;

bool is_there(const Path& path) { return fs::exists(fs::symlink_status(path)); }

/// Makes generators take turns. A file system that has no locks goes without.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder) : file_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    flock(file_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(file_); }

 private:
  int file_;
};

/// The hidden folder. A user's file in it is only a second name, so what a kill left of it can go.
class Stage {
 public:
  explicit Stage(Path path) : path_(std::move(path)) {
    fs::remove_all(path_);
    fs::create_directory(path_);
  }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

class Commit {
 public:
  Commit(Path folder, std::span<const OutputFile> files, Where where)
      : folder_(std::move(folder)), files_(files), where_(where) {}

  void run() {
    const FolderLock lock(folder_.parent_path());
    const bool exists = is_there(folder_);
    if (exists) survey();
    const bool beside = !exists || can_change_places();
    const Stage stage(beside ? folder_.parent_path() /
                                   fmt::format(".{:.50}{}", folder_.filename().string(), stage_name)
                             : folder_ / stage_name);
    write(stage.path());
    if (!exists) {
      fs::rename(stage.path(), folder_);
    } else if (!beside || !change_places(stage.path())) {
      move_each(stage.path());
    }
  }

 private:
  static constexpr std::string_view stage_name = ".ckw-partial";

  bool holds(const std::string& name, const std::string& checksum) const {
    return fs::is_regular_file(folder_ / name) &&
           checksum_of({.name = name, .text = read_file(folder_ / name, where_)}) == checksum;
  }

  std::map<std::string, std::string> read_listed() const {
    const Path path = folder_ / manifest_name;
    if (!is_there(path)) return {};
    try {
      auto listed = listed_files(read_file(path, where_, max_json_bytes), path.string(), where_);
      listed.emplace(manifest_name, "");
      return listed;
    } catch (const Error& error) {
      fail(where_,
           "{} So it is not known which files ckw wrote there. Choose another folder, or empty this one.",
           message_of(error));
    }
  }

  /// Sorts what the folder holds.
  void survey() {
    surveyed_ = fs::last_write_time(folder_);
    const std::map<std::string, std::string> listed = read_listed();
    std::set<std::string> fresh;
    for (const OutputFile& file : files_) {
      fresh.insert(file.name);
      const Path path = folder_ / file.name;
      const bool ours = listed.contains(file.name) && !fs::is_directory(path);
      if (ours || !is_there(path) || holds(file.name, checksum_of(file))) continue;
      fail(where_,
           "{} was not written by ckw, and would be overwritten. Move it, or choose another folder or name.",
           path.string());
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const std::string name = entry.path().filename().string();
      if (fresh.contains(name) || name == stage_name) continue;
      (listed.contains(name) && holds(name, listed.at(name)) ? stale_ : others_).push_back(name);
    }
  }

  /// A process that works in the folder would be left in the old one, a mount point cannot move, and another
  /// user's folder would change its owner.
  bool can_change_places() const {
    struct statx own{}, parent{};
    statx(AT_FDCWD, folder_.c_str(), 0, STATX_UID, &own);
    statx(AT_FDCWD, folder_.parent_path().c_str(), 0, 0, &parent);
    const bool mounted = (own.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
                         own.stx_dev_major != parent.stx_dev_major ||
                         own.stx_dev_minor != parent.stx_dev_minor;
    const auto is_folder = [&](const std::string& name) {
      return fs::is_directory(fs::symlink_status(folder_ / name));
    };
    return !mounted && own.stx_uid == geteuid() && !fs::equivalent(folder_, ".") &&
           access(folder_.c_str(), W_OK) == 0 && access(folder_.parent_path().c_str(), W_OK) == 0 &&
           std::ranges::none_of(others_, is_folder);
  }

  void write(const Path& stage) const {
    for (const OutputFile& file : files_)
      write_file(stage / file.name, folder_ / file.name, file.pieces(), where_);
  }

  bool change_places(const Path& stage) const {
    const auto link = [&](const std::string& name) {
      return linkat(AT_FDCWD, (folder_ / name).c_str(), AT_FDCWD, (stage / name).c_str(), 0) == 0;
    };
    fs::permissions(stage, fs::status(folder_).permissions());
    // A file that came while the others were written must not stay behind.
    return std::ranges::all_of(others_, link) && fs::last_write_time(folder_) == surveyed_ &&
           renameat2(AT_FDCWD, stage.c_str(), AT_FDCWD, folder_.c_str(), RENAME_EXCHANGE) == 0;
  }

  /// In this order, the manifest lists every file of ckw at all times, so that the next call can finish the
  /// job.
  void move_each(const Path& stage) const {
    for (const std::string& name : stale_) fs::remove(folder_ / name);
    for (const OutputFile& file : files_) fs::rename(stage / file.name, folder_ / file.name);
  }

  Path folder_;
  std::span<const OutputFile> files_;
  Where where_;
  fs::file_time_type surveyed_;
  /// What ckw wrote and no longer needs, and all that it did not write.
  std::vector<std::string> stale_;
  std::vector<std::string> others_;
};

}  // namespace

void commit(const std::string& folder, std::span<const OutputFile> files, Where where) {
  if (folder.empty()) fail(where, "the name of the folder is empty.");
  const auto action = [&] {
    Path path = fs::weakly_canonical(fs::absolute(folder));
    if (!path.has_filename()) path = path.parent_path();
    fs::create_directories(path.parent_path());
    Commit(path, files, where).run();
  };
  with_files(action, where);
}

}  // namespace ckw::offline
