#include "offline/files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "ckw/host_data.h"
#include "core/carriers.h"
#include "core/dense.h"
#include "core/fail.h"

namespace ckw::offline {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

void check(bool done, std::string_view action, const Path& path, Where where) {
  const int cause = errno;
  if (!done)
    fail(where, "{}: cannot {} it: {}", path.string(), action, std::generic_category().message(cause));
}

void replace_file(const Path& path, const std::function<void(const Path&)>& write, Where where) {
  const auto write_and_move = [&](const Path& partial) {
    write(partial);
    check(std::rename(partial.c_str(), path.c_str()) == 0, "replace", path, where);
  };
  // A device or a pipe, such as /dev/stdout, must not be replaced.
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored) || path.parent_path() == "/dev") {
    write(path);
    return;
  }
  as_if_at(path, path.parent_path() / fmt::format(".ckw-{}.partial", gettid()), write_and_move, where);
}

}  // namespace

std::string read_file(const Path& path, Where where, std::int64_t limit) {
  constexpr std::size_t chunk = 1 << 16;
  const File file(std::fopen(path.c_str(), "rb"));
  check(file != nullptr, "open", path, where);
  std::string text;
  std::error_code no_size;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path, no_size));
  if (!no_size) text.reserve(std::min(size, limit) + 2 * chunk);
  while (std::ssize(text) <= limit && std::feof(file.get()) == 0) {
    const std::size_t have = text.size();
    text.resize(have + chunk);
    text.resize(have + std::fread(&text[have], 1, chunk, file.get()));
    check(std::ferror(file.get()) == 0, "read", path, where);
  }
  return text;
}

void write_file(const Path& path, std::span<const std::string_view> pieces, Where where) {
  File file(std::fopen(path.c_str(), "wb"));
  check(file != nullptr, "create", path, where);
  for (const std::string_view piece : pieces) {
    check(piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1, "write", path, where);
  }
  check(std::fclose(file.release()) == 0, "write", path, where);
}

void as_if_at(const Path& path, const Path& partial, const std::function<void(const Path&)>& write,
              Where where) {
  try {
    write(partial);
  } catch (const Error& error) {
    std::remove(partial.c_str());
    std::string_view cause = message_of(error);
    if (!cause.starts_with(partial.string())) throw;
    cause.remove_prefix(partial.string().size());
    fail(error.kind(), where, "{}{}", path.string(), cause);
  }
}

void save_text(const std::string& path, std::string_view text, Where where) {
  replace_file(path, [&](const Path& partial) { write_file(partial, {&text, 1}, where); }, where);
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
  replace_file(
      path, [&](const Path& partial) { write_npy(partial.string(), array.desc, array.bytes, where); }, where);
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
