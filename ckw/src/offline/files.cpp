#include "offline/files.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "ckw/host_data.h"
#include "core/carriers.h"
#include "core/dense.h"
#include "core/fail.h"

namespace ckw::offline {

std::string read_file(const Path& path, Where where, std::int64_t limit) {
  constexpr std::size_t chunk = 1 << 16;
  const OpenFile file = open_file(path, "rb", path, where);
  std::string text;
  std::error_code no_size;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path, no_size));
  if (!no_size) text.reserve(std::min(size, limit) + 2 * chunk);
  while (std::ssize(text) <= limit && std::feof(file.get()) == 0) {
    const std::size_t have = text.size();
    text.resize(have + chunk);
    text.resize(have + std::fread(&text[have], 1, chunk, file.get()));
    check_file(std::ferror(file.get()) == 0, "read", path, where);
  }
  return text;
}

void save_text(const std::string& path, std::string_view text, Where where) {
  replace_file(path, {&text, 1}, where);
}

DType npy_type(DType type) {
  if (is_128_bit(type)) return integer_type(8, is_signed(type));
  return type == f16 ? f16 : compute_type(type);
}

NpyArray for_numpy(const TensorDesc& desc, std::span<const std::byte> bytes) {
  NpyArray array{.desc = dense_like(desc, npy_type(desc.dtype()))};
  array.bytes.resize(array.desc.end_byte());
  copy_elements(desc, bytes, array.desc, array.bytes);
  return array;
}

void save_npy(const std::string& path, const NpyArray& array, Where where) {
  const DType dtype = array.desc.dtype();
  if (npy_type(dtype) != dtype) {
    save_npy(path, for_numpy(array.desc, array.bytes), where);
    return;
  }
  write_npy(path, array.desc, array.bytes, where);
}

void with_files(const std::function<void()>& action, Where where) {
  try {
    action();
  } catch (const std::filesystem::filesystem_error& error) {
    fail(where, "{}: {}", error.path1().string(), error.code().message());
  }
}

bool stays_inside(const Path& path) {
  return !path.empty() && path.is_relative() && path.string().find('\0') == std::string::npos &&
         std::ranges::find(path, "..") == path.end();
}

}  // namespace ckw::offline
