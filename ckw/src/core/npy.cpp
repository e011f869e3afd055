// A .npy file is a magic string, a version, the length of a header, the header, and the elements. The header
// is a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
#include "ckw/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <memory>
#include <optional>

#include "ckw/host_data.h"
#include "core/carriers.h"
#include "core/dense.h"
#include "core/fail.h"
#include "core/files.h"

namespace ckw {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

class File {
 public:
  File(const std::string& path, Where where)
      : path_(path), where_(where), file_(open_file(path_, "rb", path_, where)) {}

  [[noreturn]] void refuse(std::string_view cause) const { fail(where_, "{}: {}", path_.string(), cause); }

  /// It grows as bytes arrive, so a damaged size cannot ask for more memory than the file fills.
  std::vector<std::byte> read(std::size_t size, std::string_view part) const {
    constexpr std::size_t chunk = 1 << 20;
    std::vector<std::byte> bytes;
    while (bytes.size() < size) {
      const std::size_t have = bytes.size();
      bytes.resize(std::min(size, have + chunk));
      const std::size_t got = have + std::fread(&bytes[have], 1, bytes.size() - have, file_.get());
      check_file(std::ferror(file_.get()) == 0, "read", path_, where_);
      if (got < bytes.size())
        refuse(fmt::format("the file ends after {} of the {} bytes of {}", got, size, part));
    }
    return bytes;
  }

 private:
  Path path_;
  Where where_;
  OpenFile file_;
};

struct Header {
  std::optional<std::string> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::int64_t>> shape;
};

class HeaderParser {
 public:
  HeaderParser(std::string_view text, const File& file) : rest_(text), file_(file) {}

  Header parse() {
    Header header;
    list("{", "}", [&] { entry(header); });
    if (!header.descr || !header.fortran_order || !header.shape) {
      file_.refuse("its header needs the keys descr, fortran_order and shape");
    }
    return header;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    file_.refuse(fmt::format("its header is damaged: expected {} at \"{:.20}\"", what, rest_));
  }

  void expect(std::string_view token) {
    if (!take(token)) expected(token);
  }

  template <typename Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!take(close)) {
      item();
      if (take(close)) return;
      expect(",");
    }
  }

  void entry(Header& header) {
    const std::string key = quoted();
    expect(":");
    if (key == "descr") {
      if (take("[")) file_.refuse("it holds records with named fields, not plain numbers");
      header.descr = quoted();
    } else if (key == "fortran_order") {
      header.fortran_order = take("True");
      if (!*header.fortran_order && !take("False")) expected("True or False");
    } else if (key == "shape") {
      header.shape.emplace();
      list("(", ")", [&] { header.shape->push_back(dim()); });
    } else {
      file_.refuse(fmt::format("its header has the unknown key \"{}\"", key));
    }
  }

  std::string quoted() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) expected("a quoted string");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::int64_t dim() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc{} || value < 0) expected("a dim from 0 to 2^63 - 1");
    rest_ = {end, rest_.end()};
    take("L");  // Python 2 marked long integers so.
    return value;
  }

  std::string_view rest_;
  const File& file_;
};

Header read_header(const File& file) {
  const std::vector<std::byte> start = file.read(magic.size() + 2, "a .npy signature");
  if (as_text(start).starts_with("PK"))
    file.refuse("it is a .npz or other zip archive; unzip it for its .npy files");
  if (!as_text(start).starts_with(magic)) file.refuse("it is not a .npy file");
  const int version = std::to_integer<int>(start[magic.size()]);
  if (version < 1 || version > 3)
    file.refuse(fmt::format("its format is version {}, not 1, 2 or 3", version));

  std::size_t length = 0;
  int shift = 0;
  for (const std::byte byte : file.read(version == 1 ? 2 : 4, "its header's length")) {
    length |= std::to_integer<std::size_t>(byte) << shift;
    shift += 8;
  }
  return HeaderParser(as_text(file.read(length, "its header")), file).parse();
}

/// NumPy's name for a type, without the byte order.
std::string type_code(DType type) {
  const char kind = type == boolean ? 'b' : is_float(type) ? 'f' : is_signed(type) ? 'i' : 'u';
  return fmt::format("{}{}", kind, size_of(type));
}

DType parse_dtype(std::string_view descr, const File& file) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  for (const DType type : {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64}) {
    if (descr.substr(has_order ? 1 : 0) == type_code(type)) return type;
  }
  file.refuse(fmt::format("its dtype is '{}', not a boolean, an integer or a float of up to 64 bits", descr));
}

TensorDesc dense_tensor(DType dtype, const std::vector<std::int64_t>& dims, const File& file) {
  try {
    return {dtype, dims};
  } catch (const Error& error) {
    file.refuse(message_of(error));
  }
}

std::vector<std::byte> pack(const TensorDesc& desc, std::span<const std::byte> bytes, Where where) {
  const TensorDesc dense = dense_like(desc, desc.dtype(), where);
  std::vector<std::byte> packed(dense.end_byte());
  copy_elements(desc, bytes, dense, packed, where);
  return packed;
}

TensorDesc column_major(const TensorDesc& dense) {
  std::vector<std::int64_t> strides(dense.rank(), size_of(dense.dtype()));
  for (int axis = 1; axis < dense.rank(); ++axis) strides[axis] = strides[axis - 1] * dense.dims()[axis - 1];
  return {dense.dtype(), {dense.dims().begin(), dense.dims().end()}, strides};
}

}  // namespace

NpyArray read_npy(const std::string& path, Where where) {
  const File file(path, where);
  const Header header = read_header(file);
  const DType dtype = parse_dtype(*header.descr, file);
  const TensorDesc desc = dense_tensor(dtype, *header.shape, file);
  std::vector<std::byte> bytes = file.read(desc.end_byte(), "its elements");

  if (header.descr->starts_with('>')) {
    const int size = size_of(dtype);
    for (auto element = bytes.begin(); element != bytes.end(); element += size)
      std::reverse(element, element + size);
  }
  // NumPy takes any byte but 0 as true, and kernels expect 1.
  if (dtype == boolean) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  if (*header.fortran_order && !bytes.empty()) bytes = pack(column_major(desc), bytes, where);
  return {desc, std::move(bytes)};
}

void write_npy(const std::string& path, const TensorDesc& desc, std::span<const std::byte> bytes,
               Where where) {
  if (const DType type = desc.dtype(); type == bf16 || carrier_type(type) != type) {
    fail(where, "{}: NumPy has no {}; convert the tensor to {} first", path, to_string(type),
         to_string(is_128_bit(type) ? integer_type(8, is_signed(type)) : compute_type(type)));
  }
  const std::vector<std::byte> elements = pack(desc, bytes, where);

  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(desc.dtype()) == 1 ? '|' : '<', type_code(desc.dtype()),
                                   fmt::join(desc.dims(), ", "), desc.rank() == 1 ? "," : "");
  // Spaces and a newline make the elements start at a multiple of 64 bytes.
  const std::size_t before_header = magic.size() + 4;
  header.append(63 - ((before_header + header.size()) % 64), ' ').push_back('\n');
  std::string start(magic);
  start += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  start += header;
  replace_file(path, std::array<std::string_view, 2>{start, as_text(elements)}, where);
}

}  // namespace ckw
