#include "support/guarded.h"

#include <fmt/core.h>

#include <algorithm>

namespace ckw::test {
namespace {

/// A multiple of every device's slice alignment.
constexpr std::int64_t guard_bytes = 4096;

std::vector<std::byte> between_guards(const Array& array, std::int64_t before, std::int64_t after) {
  std::vector<std::byte> bytes = poison(array.dtype(), before + std::ssize(array.bytes()) + after);
  std::ranges::copy(array.bytes(), bytes.begin() + before);
  return bytes;
}

}  // namespace

Guarded::Guarded(const Device& device, const Array& array, bool without_guards)
    : start_((without_guards ? 0 : guard_bytes) +
             (device.info().slice_alignment == 1 ? array.misaligned_bytes() : 0)),
      before_(between_guards(array, start_, without_guards ? 0 : guard_bytes)),
      whole_(device.allocate(std::ssize(before_))),
      view_{start_ == 0 ? whole_ : whole_.slice(start_, std::ssize(array.bytes())), array.desc()} {
  whole_.write(before_);
}

std::string Guarded::collect(Array* written) const {
  std::vector<std::byte> after(before_.size());
  whole_.read(after);

  std::vector<std::byte> allowed = before_;
  if (written != nullptr) {
    if (!written->desc().blocks().empty()) {
      // Padding must hold zeros.
      const TensorDesc placed = written->desc().with_offset(written->desc().offset() + start_);
      copy_elements(placed, after, placed, allowed);
    }
    for (std::int64_t flat = 0; written->desc().blocks().empty() && flat < written->size(); ++flat) {
      const std::int64_t byte = start_ + written->byte_of(flat);
      std::copy_n(&after[byte], size_of(written->dtype()), &allowed[byte]);
    }
    std::copy_n(allowed.begin() + start_, written->bytes().size(), written->bytes().begin());
  }
  if (after == allowed) return "";

  const std::int64_t byte = std::ranges::mismatch(after, allowed).in1 - after.begin() - start_;
  const char* place = written != nullptr ? "in a gap between its elements" : "though it is an input";
  if (written != nullptr && allowed[start_ + byte] != before_[start_ + byte]) {
    return fmt::format("{} has padding that is not zero at byte {}", to_string(view_.desc), byte);
  }
  if (byte < 0 || byte >= view_.buffer.size()) place = "outside its buffer";
  return fmt::format("{} was written at byte {}, {}", to_string(view_.desc), byte, place);
}

}  // namespace ckw::test
