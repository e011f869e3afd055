#include "core/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.h"

namespace ckw {
namespace {

/// As many as Linux follows.
constexpr int max_links = 40;

void write_and_close(OpenFile file, const Path& name, std::span<const std::string_view> pieces, Where where) {
  for (const std::string_view piece : pieces)
    check_file(piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1, "write", name,
               where);
  check_file(std::fclose(file.release()) == 0, "write", name, where);
}

/// The hidden file beside the one that it will replace.
class PartialFile {
 public:
  // Threads in two containers can have one id.
  explicit PartialFile(const Path& file)
      : path_(file.parent_path() / fmt::format(".ckw-{}-{:x}.partial", gettid(), std::random_device()())) {}
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile() { std::remove(path_.c_str()); }

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

/// Only root may give a file away, and some file systems have no permissions, so failing is no error.
void inherit_access(std::FILE* fresh, const Path& file) {
  struct stat old{};
  if (stat(file.c_str(), &old) != 0) return;
  [[maybe_unused]] const bool owned = fchown(fileno(fresh), old.st_uid, old.st_gid) == 0 ||
                                      fchown(fileno(fresh), static_cast<uid_t>(-1), old.st_gid) == 0;
  fchmod(fileno(fresh), old.st_mode & ACCESSPERMS);
}

}  // namespace

void check_file(bool done, std::string_view action, const Path& path, Where where) {
  const int cause = errno;
  if (!done)
    fail(where, "{}: cannot {} it: {}", path.string(), action, std::generic_category().message(cause));
}

OpenFile open_file(const Path& path, const char* mode, const Path& name, Where where) {
  OpenFile file(std::fopen(path.c_str(), mode), &std::fclose);
  check_file(file != nullptr, "open", name, where);
  return file;
}

void write_file(const Path& path, const Path& name, std::span<const std::string_view> pieces, Where where) {
  write_and_close(open_file(path, "wb", name, where), name, pieces, where);
}

std::optional<Path> replaceable_file(const Path& path) {
  using std::filesystem::file_type;
  std::error_code error;
  Path file = std::filesystem::absolute(path, error);
  for (int link = 0; link <= max_links; ++link) {
    const Path folder = std::filesystem::canonical(file.parent_path(), error);
    // /dev/stdout and /dev/fd/3 lead through /proc to a file that is open, and its holder would keep the old
    // one.
    if (error || folder.string().starts_with("/proc/")) break;
    const file_type type = std::filesystem::symlink_status(file, error).type();
    if (type != file_type::symlink) {
      const bool plain = type == file_type::not_found || type == file_type::regular;
      if (plain && eaccess(folder.c_str(), W_OK) == 0) return file;
      break;
    }
    file = folder / std::filesystem::read_symlink(file, error);
  }
  return std::nullopt;
}

void replace_file(const Path& path, std::span<const std::string_view> pieces, Where where) {
  if (const std::optional<Path> file = replaceable_file(path)) {
    // A rename would pass over a file's protection from writing.
    check_file(eaccess(file->c_str(), W_OK) == 0 || errno == ENOENT, "open", path, where);
    const PartialFile partial(*file);
    OpenFile fresh = open_file(partial.path(), "wbx", path, where);
    inherit_access(fresh.get(), *file);
    write_and_close(std::move(fresh), path, pieces, where);
    if (std::rename(partial.path().c_str(), file->c_str()) == 0) return;
    // A file that is a mount point, or another user's in a folder such as /tmp, cannot be replaced.
    check_file(errno == EBUSY || errno == EPERM, "replace", path, where);
  }
  write_file(path, path, pieces, where);
}

}  // namespace ckw
