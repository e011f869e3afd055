// Reading whole files, and what else the offline layer needs of files.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>

#include "ckw/offline/files.h"
#include "core/checksum.h"
#include "core/files.h"

namespace ckw::offline {

/// It stops a little past `limit`, so that the caller can refuse a huge or endless file.
[[nodiscard]] std::string read_file(const Path& path, Where where,
                                    std::int64_t limit = std::numeric_limits<std::int64_t>::max());

/// The elements of a tensor, in its `npy_type`.
[[nodiscard]] NpyArray for_numpy(const TensorDesc& desc, std::span<const std::byte> bytes);

/// Turns the errors of std::filesystem into ckw's.
void with_files(const std::function<void()>& action, Where where);

/// Whether a path from a file stays inside the folder of that file.
[[nodiscard]] bool stays_inside(const Path& path);

}  // namespace ckw::offline
