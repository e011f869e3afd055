// Writing whole files, so that a failure or a kill leaves what was there.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "ckw/error.h"

namespace ckw {

using Path = std::filesystem::path;
using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Unless `done`, fails with the cause in `errno`.
void check_file(bool done, std::string_view action, const Path& path, Where where);

/// Errors speak of `name`.
[[nodiscard]] OpenFile open_file(const Path& path, const char* mode, const Path& name, Where where);

/// Writes in place.
void write_file(const Path& path, const Path& name, std::span<const std::string_view> pieces, Where where);

/// The file that `path` leads to through any symbolic links, which need not exist yet. There is none if no
/// other file could take its place: for a device, a pipe, an open descriptor or a file in a read-only folder.
[[nodiscard]] std::optional<Path> replaceable_file(const Path& path);

/// Writes another file in the folder of `replaceable_file(path)`, which then takes its place in one step and
/// keeps its permissions. What cannot be replaced is written in place.
void replace_file(const Path& path, std::span<const std::string_view> pieces, Where where);

[[nodiscard]] inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ckw
