// Reading and writing whole files, so that a failure or a kill leaves what was there.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "ckw/offline/files.h"
#include "core/checksum.h"

namespace ckw::offline {

using Path = std::filesystem::path;

/// It stops a little past `limit`, so that the caller can refuse a huge or endless file.
[[nodiscard]] std::string read_file(const Path& path, Where where,
                                    std::int64_t limit = std::numeric_limits<std::int64_t>::max());
void write_file(const Path& path, std::span<const std::string_view> pieces, Where where);

/// `write` makes the file `partial`. If it fails, that file is removed, and the error names `path` in its
/// place.
void as_if_at(const Path& path, const Path& partial, const std::function<void(const Path&)>& write,
              Where where);

/// The elements of a tensor, in its `npy_type`.
[[nodiscard]] NpyArray for_numpy(const TensorDesc& desc, std::span<const std::byte> bytes);

/// Turns the errors of std::filesystem into ckw's.
void with_files(const std::function<void()>& action, Where where);

/// Whether a path from a file stays inside the folder of that file.
[[nodiscard]] bool stays_inside(const Path& path);

[[nodiscard]] inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ckw::offline
