#include "ckw/layout.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <ranges>

#include "core/ascii.h"
#include "core/blocks.h"
#include "core/carriers.h"
#include "core/dense.h"
#include "core/fail.h"
#include "core/spec_checks.h"

namespace ckw {
namespace {

constexpr std::string_view alphabet = "abcdefghijklmno";
static_assert(alphabet.size() == max_tensor_rank);
constexpr std::string_view spatial = "dhw";
/// The orders of dims: activations, weights, and the sequences, states and weights of recurrent layers.
constexpr std::array<std::string_view, 7> families{"ngcdhw", "goidhw", "ngcx", "goix",
                                                   "tnc",    "ldnc",   "ldigo"};

bool contains(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }

std::string generic_letters(std::size_t count, bool ends_in_x) {
  return std::string(alphabet.substr(0, count - (ends_in_x ? 1 : 0))) + (ends_in_x ? "x" : "");
}

bool is_generic(std::string_view letters) {
  return letters == generic_letters(letters.size(), letters.ends_with('x'));
}

/// The letters in the order of the dims, if they are all different and of one family.
std::optional<std::string> in_dim_order(std::string letters) {
  std::ranges::sort(letters);
  if (is_generic(letters)) return letters;
  for (const std::string_view family : families) {
    std::string ordered(family);
    std::erase_if(ordered, [&](char letter) { return !contains(letters, letter); });
    if (ordered.size() == letters.size()) return ordered;
  }
  return std::nullopt;
}

class TagReader {
 public:
  TagReader(std::string_view tag, Where where) : tag_(tag), where_(where) {}

  [[noreturn]] void refuse(std::string_view cause) const { fail(where_, "layout \"{}\": {}", tag_, cause); }

  /// The leading letters, in lower case.
  std::string axes() {
    if (tag_ == "any") refuse("that leaves the choice open; name a layout");
    if (tag_ == "NCHWx") refuse("that needs the size of x; use Layout::nchwx");
    std::string letters;
    for (; next_ < tag_.size() && ascii::is_letter(tag_[next_]); ++next_) {
      const char letter = ascii::to_lower(tag_[next_]);
      if (contains(letters, letter)) refuse(fmt::format("it names the axis '{}' twice", letter));
      letters += letter;
    }
    if (letters.empty()) refuse("a tag starts with the letters of its axes");
    if (letters.size() > max_tensor_rank) {
      refuse(fmt::format("it has {} axes, and a tensor at most {}", letters.size(), max_tensor_rank));
    }
    return letters;
  }

  std::vector<InnerBlock> blocks(std::string_view letters) {
    std::vector<InnerBlock> found;
    while (next_ < tag_.size()) {
      const int size = number();
      if (next_ == tag_.size() || !ascii::is_letter(tag_[next_]))
        refuse("a block's size must be followed by a letter");
      const char letter = tag_[next_++];
      if (letter == 'x' || !contains(letters, letter)) {
        refuse(fmt::format("a block lies along '{}', which is not one axis in lower case", letter));
      }
      found.push_back({.axis = static_cast<int>(letters.find(letter)), .size = size});
    }
    return found;
  }

 private:
  int number() {
    if (ascii::is_letter(tag_[next_])) refuse("the axes must all come before the blocks");
    int size = 0;
    const auto [end, error] = std::from_chars(tag_.data() + next_, tag_.data() + tag_.size(), size);
    if (error == std::errc::invalid_argument) {
      refuse(fmt::format("character {} is neither a letter nor a digit", next_ + 1));
    }
    if (size < 1) refuse("a block's size must be a positive int");
    next_ = end - tag_.data();
    return size;
  }

  std::string_view tag_;
  Where where_;
  std::size_t next_ = 0;
};

}  // namespace

Layout::Layout(std::string_view tag, Where where) {
  TagReader reader(tag, where);
  const std::string axes = reader.axes();
  const std::optional<std::string> letters = in_dim_order(axes);
  if (!letters) {
    reader.refuse(
        "its letters are neither a, b, c... without a gap nor from ngcdhw, goidhw, tnc, ldnc or ldigo");
  }
  letters_ = *letters;
  for (const char letter : axes) order_.push_back(static_cast<int>(letters_.find(letter)));
  blocks_ = reader.blocks(letters_);
  check_blocks(blocks_, static_cast<int>(letters_.size()), where);

  const std::string canonical = this->tag();
  if (!std::ranges::all_of(tag, ascii::is_upper) && !canonical.starts_with(tag.substr(0, axes.size()))) {
    reader.refuse(fmt::format("just the axes that have blocks are in upper case, as in \"{}\"", canonical));
  }
}

Layout Layout::nchwx(int x, Where where) { return Layout(fmt::format("nChw{}c", x), where); }

std::optional<Layout> Layout::of(const TensorDesc& desc) {
  if (desc.rank() == 0) return std::nullopt;
  Layout layout;
  const std::string own(desc.letters());
  layout.letters_ = in_dim_order(own) == own && !own.empty() && !contains(own, 'x')
                        ? own
                        : generic_letters(desc.rank(), false);
  layout.blocks_.assign(desc.blocks().begin(), desc.blocks().end());
  layout.order_.resize(desc.rank());
  std::iota(layout.order_.begin(), layout.order_.end(), 0);
  // An axis with one brick has the stride of the axis just outside it.
  std::ranges::stable_sort(layout.order_, std::greater(), [&](int axis) {
    return std::pair(desc.strides()[axis], bricks_along(desc, axis) > 1);
  });
  return layout.matches(desc) ? std::optional(layout) : std::nullopt;
}

std::string Layout::tag() const {
  std::string text;
  for (const int axis : order_) {
    const bool blocked = std::ranges::count(blocks_, axis, &InnerBlock::axis) > 0;
    text += blocked ? ascii::to_upper(letters_[axis]) : letters_[axis];
  }
  for (const InnerBlock& block : blocks_) text += fmt::format("{}{}", block.size, letters_[block.axis]);
  return text;
}

bool Layout::allows_rank(int rank) const {
  const auto count = static_cast<int>(letters_.size());
  if (!letters_.ends_with('x')) return rank == count;
  return rank >= count - 1 &&
         rank <= (is_generic(letters_) ? max_tensor_rank : count - 1 + std::ssize(spatial));
}

Layout Layout::with_rank(int rank, Where where) const {
  if (!allows_rank(rank)) fail(where, "layout \"{}\" does not suit a tensor of rank {}", tag(), rank);
  if (!letters_.ends_with('x')) return *this;
  const int named = static_cast<int>(letters_.size()) - 1;
  Layout full = *this;
  full.letters_ = is_generic(letters_)
                      ? generic_letters(rank, false)
                      : letters_.substr(0, named).append(spatial.substr(spatial.size() - (rank - named)));
  std::vector<int> rest(rank - named);
  std::iota(rest.begin(), rest.end(), named);
  full.order_.insert(full.order_.erase(std::ranges::find(full.order_, named)), rest.begin(), rest.end());
  return full;
}

Layout Layout::generic() const {
  Layout renamed = *this;
  renamed.letters_ = generic_letters(letters_.size(), letters_.ends_with('x'));
  return renamed;
}

Layout Layout::with_groups(bool take_blocks, Where where) const {
  const bool generic = is_generic(letters_);
  const std::size_t found = letters_.find(generic ? 'b' : 'c');
  std::string letters = letters_;
  if (found != std::string::npos) letters.insert(found, "g");
  if (generic) letters = generic_letters(letters.size(), letters.ends_with('x'));
  if (found == std::string::npos || letters.size() == letters_.size() || in_dim_order(letters) != letters) {
    fail(where, "layout \"{}\" has no channels to split into groups", tag());
  }

  const auto groups = static_cast<int>(found);
  Layout split = *this;
  split.letters_ = letters;
  for (int& axis : split.order_) axis += axis >= groups ? 1 : 0;
  split.order_.insert(std::ranges::find(split.order_, groups + 1), groups);
  for (InnerBlock& block : split.blocks_) {
    block.axis += block.axis > groups || (block.axis == groups && !take_blocks) ? 1 : 0;
  }
  return split;
}

Layout Layout::grouped(Where where) const { return with_groups(false, where); }
Layout Layout::depthwise(Where where) const { return with_groups(true, where); }

TensorSpec Layout::spec(DType dtype, const std::vector<Extent>& dims, Where where) const {
  TensorSpec result = checked_spec({.dtype = dtype, .dims = dims}, tag(), where);
  const Layout full = with_rank(result.rank(), where);
  result = {.dtype = dtype, .dims = dims, .blocks = blocks_, .letters = full.letters_};
  std::erase_if(result.blocks, [](const InnerBlock& block) { return block.size == 1; });
  if (is_nibble(dtype) && result.blocks.empty()) result.blocks = {{.axis = full.order_.back(), .size = 2}};
  result.strides = dense_strides(result, full.order_, tag(), where);
  if (result.blocks.empty() && std::ranges::is_sorted(full.order_)) result.strides.clear();
  return result;
}

TensorDesc Layout::desc(DType dtype, const std::vector<std::int64_t>& dims, Where where) const {
  const TensorDesc row_major(dtype, dims, where);
  const TensorSpec known = spec(dtype, {dims.begin(), dims.end()}, where);
  if (known.strides.empty()) return row_major.with_letters(known.letters, where);
  std::vector<std::int64_t> strides;
  strides.reserve(dims.size());
  for (const Extent& stride : known.strides) strides.push_back(*stride.value);
  return TensorDesc(dtype, dims, strides, 0, known.blocks, where).with_letters(known.letters, where);
}

bool Layout::matches(const TensorDesc& desc) const {
  if (!allows_rank(desc.rank())) return false;
  const auto real = [](const InnerBlock& block) { return block.size > 1; };
  if (!std::ranges::equal(blocks_ | std::views::filter(real), desc.blocks() | std::views::filter(real))) {
    return false;
  }
  return is_dense_in(desc, with_rank(desc.rank()).order_);
}

}  // namespace ckw
