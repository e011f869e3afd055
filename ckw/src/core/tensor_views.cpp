// Other descriptions of a tensor's bytes: slices, permutations, reshapes, flips and broadcasts.
#include <fmt/ranges.h>

#include <algorithm>

#include "ckw/tensor_desc.h"
#include "core/blocks.h"
#include "core/carriers.h"
#include "core/fail.h"

namespace ckw {
namespace {

using Ints = std::vector<std::int64_t>;

/// A description while it is changed.
struct Draft {
  Draft(const TensorDesc& desc, Where caller)
      : source(desc),
        where(caller),
        dims(desc.dims().begin(), desc.dims().end()),
        strides(desc.strides().begin(), desc.strides().end()),
        offset(desc.offset()),
        blocks(desc.blocks().begin(), desc.blocks().end()),
        letters(desc.letters()) {}

  [[nodiscard]] TensorDesc finish() const {
    return TensorDesc(source.dtype(), dims, strides, offset, blocks, where).with_letters(letters, where);
  }

  [[noreturn]] void refuse(std::string_view action, std::string_view cause) const {
    fail(where, "cannot {} {}: {}", action, to_string(source), cause);
  }

  const TensorDesc& source;
  Where where;
  Ints dims;
  Ints strides;
  std::int64_t offset;
  std::vector<InnerBlock> blocks;
  std::string letters;
};

/// Walks the old and the new dims together, innermost first.
class Reshaper {
 public:
  Reshaper(Draft& draft, const Ints& dims) : draft_(draft), old_(draft.source), next_(old_.rank() - 1) {
    draft.dims = dims;
    draft.strides.assign(dims.size(), 0);
    draft.letters.clear();
  }

  void run() {
    for (int axis = static_cast<int>(draft_.dims.size()) - 1; axis >= 0; --axis) place(axis);
    skip_units();
    if (next_ >= 0) refuse("a blocked axis cannot be dropped");
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    draft_.refuse("reshape", fmt::format("{}, so [{}] needs a copy", cause, fmt::join(draft_.dims, ", ")));
  }

  [[nodiscard]] std::int64_t block_of(int axis) const { return block_size(old_.blocks(), axis); }

  void skip_units() {
    while (next_ >= 0 && old_.dims()[next_] == 1 && block_of(next_) == 1) --next_;
  }

  /// Whether the next old axis is one padded brick that holds one position.
  [[nodiscard]] bool next_is_blocked_unit() const { return next_ >= 0 && old_.dims()[next_] == 1; }

  void place(int axis) {
    const std::int64_t dim = draft_.dims[axis];
    skip_units();
    draft_.strides[axis] = stride_;
    if (dim == 1 && (left_ > 1 || !next_is_blocked_unit())) return;

    const std::int64_t block = left_ == 1 ? start_run(axis) : 1;
    while (left_ % dim != 0) extend_run();
    if (dim % block != 0 && (dim != left_ || merged_)) refuse("it would cut through a block");
    draft_.strides[axis] = stride_;
    left_ /= dim;
    if (left_ > 1) stride_ *= dim / block;
  }

  /// Hands the next old axis's blocks to `axis`, and gives their size.
  std::int64_t start_run(int axis) {
    for (std::size_t i = 0; i < draft_.blocks.size(); ++i) {
      if (old_.blocks()[i].axis == next_) draft_.blocks[i].axis = axis;
    }
    left_ = old_.dims()[next_];
    stride_ = old_.strides()[next_];
    merged_ = false;
    return block_of(next_--);
  }

  void extend_run() {
    int inner = next_ + 1;
    while (old_.dims()[inner] == 1 && block_of(inner) == 1) ++inner;
    skip_units();
    if (block_of(next_) > 1 || old_.dims()[inner] % block_of(inner) != 0) {
      refuse("a blocked axis merges only with axes before it, and only if it has no padding");
    }
    std::int64_t follows = 0;
    if (__builtin_mul_overflow(old_.strides()[inner], bricks_along(old_, inner), &follows) ||
        old_.strides()[next_] != follows) {
      refuse(fmt::format("axes {} and {} do not follow each other in memory", next_, inner));
    }
    left_ *= old_.dims()[next_--];
    merged_ = true;
  }

  Draft& draft_;
  const TensorDesc& old_;
  /// The innermost old axis that is not yet in a run of evenly spaced positions.
  int next_;
  /// The positions of the present run that no new axis has taken, and the step between them.
  std::int64_t left_ = 1;
  std::int64_t stride_ = 0;
  bool merged_ = false;
};

void fill_in_dim(const Draft& draft, Ints& dims) {
  const auto open = std::ranges::find(dims, -1);
  if (open == dims.end()) return;
  *open = 1;
  const std::int64_t others = TensorDesc(draft.source.dtype(), dims, draft.where).elements();
  if (others == 0) draft.refuse("reshape", "beside a dim of 0, a dim of -1 could be anything");
  *open = draft.source.elements() / others;
}

}  // namespace

TensorDesc TensorDesc::slice(AxisName name, std::int64_t begin, std::int64_t end, std::int64_t step,
                             Where where) const {
  Draft draft(*this, where);
  const int along = axis(name, where);
  const std::int64_t size = dims_[along];
  const std::int64_t block = block_size(blocks(), along);
  if (begin < 0 || end < begin || end > size) {
    draft.refuse("slice", fmt::format("[{}, {}) is not within axis {}", begin, end, along));
  }
  if (step < 1) draft.refuse("slice", fmt::format("the step, {}, must be positive; use flip", step));
  // The rest of a brick that was cut would count as padding, which stores fill with zeros.
  if (block > 1 && begin < end && (step > 1 || begin % block != 0 || (end % block != 0 && end != size))) {
    draft.refuse(
        "slice",
        fmt::format("axis {} can be cut only at multiples of its block, {}, with a step of 1", along, block));
  }
  draft.dims[along] = divide_up(end - begin, step);
  if (elements_ == 0 || begin == end) return draft.finish();
  draft.offset += bytes_along(*this, along, begin);
  if (draft.dims[along] > 1) draft.strides[along] *= step;
  return draft.finish();
}

TensorDesc TensorDesc::permute(const std::vector<AxisName>& order, Where where) const {
  Draft draft(*this, where);
  std::vector<int> axes;
  axes.reserve(order.size());
  for (const AxisName name : order) axes.push_back(axis(name, where));
  const auto once = [&](int old) { return std::ranges::count(axes, old) == 1; };
  if (axes.size() != rank_ || !std::ranges::all_of(axes, once)) {
    draft.refuse("permute", fmt::format("[{}] does not name each axis once", fmt::join(axes, ", ")));
  }
  for (std::size_t i = 0; i < rank_; ++i) {
    draft.dims[i] = dims_[axes[i]];
    draft.strides[i] = strides_[axes[i]];
    if (!draft.letters.empty()) draft.letters[i] = letters_[axes[i]];
  }
  for (InnerBlock& block : draft.blocks) {
    block.axis = static_cast<int>(std::ranges::find(axes, block.axis) - axes.begin());
  }
  return draft.finish();
}

TensorDesc TensorDesc::reshape(std::vector<std::int64_t> dims, Where where) const {
  Draft draft(*this, where);
  fill_in_dim(draft, dims);
  const TensorDesc dense(dtype_, dims, where);
  if (dense.elements() != elements_) {
    draft.refuse("reshape", fmt::format("it has {} elements, but [{}] has {}", elements_,
                                        fmt::join(dims, ", "), dense.elements()));
  }
  if (elements_ == 0) return dense;
  std::erase_if(draft.blocks, [](const InnerBlock& block) { return block.size == 1; });
  const TensorDesc without_unit_blocks = draft.finish();
  Draft reshaped(without_unit_blocks, where);
  Reshaper(reshaped, dims).run();
  // Any stride suits an axis with one brick. A dense one lets the result match a dense spec's constants.
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1 && reshaped.blocks.empty()) reshaped.strides[i] = dense.strides()[i];
  }
  return reshaped.finish();
}

TensorDesc TensorDesc::flip(AxisName name, Where where) const {
  Draft draft(*this, where);
  const int along = axis(name, where);
  if (block_size(blocks(), along) > 1) {
    draft.refuse("flip", fmt::format("axis {} has blocks, which always count upwards", along));
  }
  if (elements_ > 0) draft.offset += bytes_along(*this, along, dims_[along] - 1);
  draft.strides[along] = -strides_[along];
  return draft.finish();
}

TensorDesc TensorDesc::broadcast(const std::vector<std::int64_t>& dims, Where where) const {
  Draft draft(*this, where);
  const auto refuse = [&](std::string_view cause) {
    draft.refuse("broadcast", fmt::format("it cannot become [{}], since {}", fmt::join(dims, ", "), cause));
  };
  const int added = static_cast<int>(dims.size()) - rank();
  if (added < 0) refuse("that has fewer axes");
  draft.dims = dims;
  draft.strides.insert(draft.strides.begin(), added, 0);
  for (InnerBlock& block : draft.blocks) block.axis += added;
  if (added > 0) draft.letters.clear();
  for (int old = 0; old < rank(); ++old) {
    if (dims[added + old] == dims_[old]) continue;
    if (dims_[old] != 1) refuse(fmt::format("axis {} is neither of that size nor of size 1", old));
    if (block_size(blocks(), old) > 1) refuse(fmt::format("axis {} has blocks", old));
    draft.strides[added + old] = 0;
  }
  return draft.finish();
}

TensorDesc TensorDesc::unblocked(Where where) const {
  if (block_count_ == 0) return *this;
  Draft draft(*this, where);
  for (int outer = 0; outer < rank(); ++outer) draft.dims[outer] = bricks_along(*this, outer);
  for (std::size_t i = 0; i < block_count_; ++i) {
    draft.dims.push_back(blocks_[i].size);
    draft.strides.push_back(brick_bytes(dtype_, blocks().subspan(i + 1)));
  }
  draft.blocks.clear();
  draft.letters.clear();
  return draft.finish();
}

TensorDesc TensorDesc::with_letters(std::string_view letters, Where where) const {
  check_letters(letters, rank(), where);
  TensorDesc named = *this;
  named.letters_ = {};
  std::ranges::copy(letters, named.letters_.begin());
  return named;
}

TensorDesc TensorDesc::with_offset(std::int64_t offset, Where where) const {
  Draft draft(*this, where);
  draft.offset = offset;
  return draft.finish();
}

LayoutView TensorDesc::layout_view(std::vector<std::int64_t> index, AxisName along, Where where) const {
  const int walked = axis(along, where);
  if (block_size(blocks(), walked) > 1) {
    fail(where, "axis {} of {} has blocks, and so no single stride; walk the axes of unblocked()", walked,
         to_string(*this));
  }
  if (is_nibble(dtype_) || (offset_ % size_of(dtype_)) != 0 ||
      std::ranges::any_of(strides(), [&](std::int64_t stride) { return stride % size_of(dtype_) != 0; })) {
    fail(where, "the bytes of {} cannot be counted in whole elements", to_string(*this));
  }
  if (walked < std::ssize(index)) index[walked] = 0;
  const std::int64_t first = offset_of(index, where);
  return {.offset_bytes = first,
          .stride_bytes = strides_[walked],
          .offset_elements = first / size_of(dtype_),
          .stride_elements = strides_[walked] / size_of(dtype_),
          .count = dims_[walked]};
}

}  // namespace ckw
