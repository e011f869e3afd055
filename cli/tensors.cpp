#include "tensors.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ckw/host_data.h"
#include "ckw/layout.h"

namespace ckw::cli {
namespace {

using Sizes = std::vector<std::int64_t>;

Sizes dims_of(const TensorDesc& desc) { return {desc.dims().begin(), desc.dims().end()}; }

/// Outermost in memory first.
std::vector<int> axis_order(const std::string& layout, int rank) {
  const Layout full = Layout(layout).with_rank(rank);
  std::vector<int> order;
  for (const char letter : full.tag().substr(0, rank))
    order.push_back(static_cast<int>(full.letters().find(static_cast<char>(letter | ('a' - 'A')))));
  return order;
}

TensorDesc desc_in(const std::string& layout, DType dtype, const Sizes& dims) {
  return layout.empty() ? TensorDesc(dtype, dims) : Layout(layout).desc(dtype, dims);
}

/// The same bytes, as a dense row-major tensor.
TensorDesc physical(const TensorDesc& desc, const std::string& layout) {
  if (layout.empty()) return desc;
  Sizes dims;
  for (const int axis : axis_order(layout, desc.rank()))
    dims.push_back(desc.padded_dim(axis) / block_size(desc.blocks(), axis));
  for (const InnerBlock& block : desc.blocks()) dims.push_back(block.size);
  return {desc.dtype(), dims};
}

/// `known` with the names that these sizes give, if they suit the port.
std::optional<graph::DimValues> matched(const InputPort& port, const Sizes& sizes, graph::DimValues known) {
  const auto suits = [&](const graph::Dim& dim, std::int64_t size) {
    return size ==
           (dim.as_constant() ? *dim.as_constant() : known.emplace(dim.form().name, size).first->second);
  };
  return std::ranges::equal(port.shape, sizes, suits) ? std::optional(known) : std::nullopt;
}

/// The port's dims, if the array is in its physical order. A blocked dim that is not known has no padding.
std::optional<Sizes> from_physical(const Sizes& given, const InputPort& port, const graph::DimValues& known) {
  const auto rank = static_cast<int>(port.shape.size());
  if (port.layout.empty() || std::ssize(given) < rank) return std::nullopt;
  const TensorDesc unit = desc_in(port.layout, port.dtype, Sizes(rank, 1));
  const std::vector<int> order = axis_order(port.layout, rank);
  Sizes dims(rank);
  for (int place = 0; place < rank; ++place) {
    const int axis = order[place];
    const graph::Dim whole = graph::Dim(given[place]) * block_size(unit.blocks(), axis);
    dims[axis] = port.shape[axis].substitute(known).as_constant().value_or(*whole.as_constant());
  }
  const bool suits = dims_of(physical(desc_in(port.layout, port.dtype, dims), port.layout)) == given;
  return suits && matched(port, dims, known) ? std::optional(dims) : std::nullopt;
}

[[noreturn]] void refuse_shape(const Sizes& given, const InputPort& port, const graph::DimValues& known) {
  std::vector<std::string> wanted;
  for (const graph::Dim& dim : port.shape) {
    const graph::Dim size = dim.substitute(known);
    wanted.push_back(size == dim ? to_string(dim) : fmt::format("{} = {}", to_string(dim), to_string(size)));
  }
  refuse("the input '{}' has the shape [{}]{}, but the file has [{}].", port.name, fmt::join(wanted, ", "),
         port.layout.empty() ? "" : " in the layout " + port.layout, fmt::join(given, ", "));
}

std::vector<std::byte> copied(NpyArray array, const TensorDesc& to) {
  if (array.desc == to) return std::move(array.bytes);
  std::vector<std::byte> bytes(to.end_byte());
  copy_elements(array.desc, array.bytes, to, bytes);
  return bytes;
}

}  // namespace

NpyArray for_port(NpyArray array, const InputPort& port, graph::DimValues& dims) {
  const Sizes given = dims_of(array.desc);
  const std::optional<Sizes> logical = from_physical(given, port, dims);
  const std::optional<graph::DimValues> known = matched(port, logical.value_or(given), dims);
  if (!known) refuse_shape(given, port, dims);
  dims = *known;
  const TensorDesc desc = desc_in(port.layout, port.dtype, logical.value_or(given));
  if (!logical) return {desc, copied(std::move(array), desc)};
  // Copying it from the layout to the layout clears the padding, whatever the file has there.
  const std::vector<std::byte> as_saved = copied(std::move(array), physical(desc, port.layout));
  std::vector<std::byte> bytes(as_saved.size());
  copy_elements(desc, as_saved, desc, bytes);
  return {desc, std::move(bytes)};
}

NpyArray for_file(const TensorView& view, const std::string& layout) {
  NpyArray array{physical(view.desc, layout), std::vector<std::byte>(view.desc.end_byte())};
  view.buffer.read(array.bytes);
  return array;
}

std::string file_name_for(std::string_view name) {
  constexpr std::size_t longest = 200;
  std::string text;
  for (const char c : name) {
    const auto code = static_cast<unsigned char>(c);
    const bool escaped = code < ' ' || c == '/' || c == '\\' || c == '%';
    // A name is cut between characters.
    if (text.size() > longest && ((code & 0xC0U) != 0x80U || text.size() > longest + 4))
      return fmt::format("{}%-{:x}.npy", text, std::hash<std::string_view>()(name));
    text += escaped ? fmt::format("%{:02X}", code) : std::string(1, c);
  }
  return text + ".npy";
}

}  // namespace ckw::cli
