#include "file/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "fault.h"

namespace ckw::onnx::file {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& folder, const fs::path& path) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::canonical(path, error);
  if (error) invalid("cannot read '{}': {}", path.string(), error.message());
  return result;
}

// If the model is itself a link, as in a model hub's cache, the folder that it leads to counts too.
fs::path locate(const fs::path& model, const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
    invalid("the external data '{}' is outside the model's folder", location);
  }
  const fs::path folder = resolved(fs::absolute(model).parent_path());
  fs::path path = resolved(folder / relative);
  if (!lies_in(folder, path) && path.parent_path() != resolved(model).parent_path()) {
    invalid("the external data '{}' is a link that leads outside the model's folder", location);
  }
  return path;
}

}  // namespace

graph::Bytes map_file(const std::string& path) {
  std::error_code error;
  const std::size_t size = fs::file_size(path, error);
  if (error) invalid("cannot read '{}': {}", path, error.message());
  if (size == 0) return {};

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* start = descriptor < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  error.assign(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (start == MAP_FAILED) invalid("cannot read '{}': {}", path, error.message());
  return {{static_cast<const std::byte*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
}

graph::Bytes borrow(const graph::Bytes& mapped) {
  const auto give_back = [mapped](const std::byte* first) {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(first) % getpagesize();
    madvise(const_cast<std::byte*>(first - lead), mapped.data.size() + lead, MADV_DONTNEED);
  };
  return {mapped.data, std::shared_ptr<const std::byte>(mapped.data.data(), give_back)};
}

graph::Bytes ExternalData::bytes(const std::string& location, std::uint64_t offset, std::uint64_t size) {
  if (!files_.contains(location)) files_.emplace(location, map_file(locate(model_path_, location).string()));
  const graph::Bytes& whole = files_.at(location);
  if (offset > whole.data.size() || size > whole.data.size() - offset) {
    invalid("'{}' is truncated: it has {} bytes, but {} are needed from byte {} on", location,
            whole.data.size(), size, offset);
  }
  return {whole.data.subspan(offset, size), whole.owner};
}

}  // namespace ckw::onnx::file
