#include "peers/onednn.h"

#include <dnnl_debug.h>

#include <algorithm>
#include <dnnl.hpp>
#include <stdexcept>

namespace ckw::peers {
namespace {

constexpr int first_tag = dnnl_a;

dnnl::memory::data_type type_of(DType dtype) {
  using Type = dnnl::memory::data_type;
  switch (dtype) {
    case f32: return Type::f32;
    case f16: return Type::f16;
    case bf16: return Type::bf16;
    case i32: return Type::s32;
    case i8: return Type::s8;
    case u8: return Type::u8;
    default: throw std::invalid_argument("oneDNN has no " + std::string(to_string(dtype)));
  }
}

dnnl::memory unbound(const dnnl::engine& engine, const std::vector<std::int64_t>& dims,
                     const OneDnnReorder::Side& side) {
  const std::vector<std::string> tags = onednn_tags();
  const auto found = std::ranges::find(tags, side.tag);
  if (found == tags.end()) throw std::invalid_argument("oneDNN has no tag " + side.tag);
  const auto tag = static_cast<dnnl::memory::format_tag>(first_tag + (found - tags.begin()));
  return {{dims, type_of(side.dtype), tag}, engine, DNNL_MEMORY_NONE};
}

void bind(const dnnl::memory& memory, std::span<const std::byte> bytes) {
  if (memory.get_data_handle() == bytes.data()) return;
  if (memory.get_desc().get_size() != bytes.size()) {
    throw std::invalid_argument("oneDNN expects " + std::to_string(memory.get_desc().get_size()) +
                                " bytes, not " + std::to_string(bytes.size()));
  }
  memory.set_data_handle(const_cast<std::byte*>(bytes.data()));
}

}  // namespace

std::vector<std::string> onednn_tags() {
  std::vector<std::string> tags;
  for (int tag = first_tag; tag < dnnl_format_tag_last; ++tag) {
    tags.emplace_back(dnnl_fmt_tag2str(static_cast<dnnl_format_tag_t>(tag)));
  }
  return tags;
}

struct OneDnnReorder::State {
  State(const std::vector<std::int64_t>& dims, const Side& from, const Side& to)
      : source(unbound(engine, dims, from)),
        destination(unbound(engine, dims, to)),
        reorder(source, destination) {}

  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  dnnl::memory source;
  dnnl::memory destination;
  dnnl::reorder reorder;
};

OneDnnReorder::OneDnnReorder(const std::vector<std::int64_t>& dims, const Side& from, const Side& to)
    : state_(std::make_shared<State>(dims, from, to)) {}

void OneDnnReorder::run(std::span<const std::byte> source, std::span<std::byte> destination) const {
  bind(state_->source, source);
  bind(state_->destination, destination);
  state_->reorder.execute(state_->stream, state_->source, state_->destination);
  state_->stream.wait();
}

}  // namespace ckw::peers
