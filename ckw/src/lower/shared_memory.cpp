#include "lower/shared_memory.h"

#include <algorithm>
#include <utility>

namespace ckw::lower {
namespace {

/// Using an array again costs a barrier, which a small one is not worth until there are many.
constexpr std::int64_t worth_reusing_bytes = 2048;
constexpr std::size_t many_arrays = 16;

}  // namespace

kir::Buffer SharedMemory::acquire(std::string_view name, DType dtype, std::int64_t size, int from,
                                  int until) {
  const auto free = std::ranges::find_if(arrays_, [&](const Array& array) {
    return array.dtype == dtype && array.until < from &&
           (arrays_.size() >= many_arrays ||
            std::min(array.size, size) * size_of(dtype) >= worth_reusing_bytes);
  });
  if (free == arrays_.end()) {
    const int alignment = b_.target().cpu ? 64 : 16;
    return arrays_.emplace_back(Array{b_.shared_array(name, dtype, size, alignment), dtype, size, until})
        .buffer;
  }
  b_.grow(free->buffer, size);
  free->size = std::max(free->size, size);
  free->until = until;
  return free->buffer;
}

std::int64_t SharedMemory::bytes() const {
  std::int64_t total = 0;
  for (const Array& array : arrays_) total += array.size * size_of(array.dtype);
  return total;
}

bool SharedMemory::conflicts(std::span<const MemoryUse> uses) const {
  return std::ranges::any_of(uses, [&](const MemoryUse& use) {
    return std::ranges::any_of(state_.pending, [&](const MemoryUse& earlier) {
      const bool commute = use.mode == earlier.mode && use.mode != MemoryUse::Mode::write &&
                           use.atomic_kind == earlier.atomic_kind;
      const bool apart = use.disjoint_access >= 0 && use.disjoint_access == earlier.disjoint_access;
      return use.buffer == earlier.buffer && !commute && !apart;
    });
  });
}

void SharedMemory::before(std::span<const MemoryUse> uses) {
  if (alone_) return;
  if (conflicts(uses)) synchronise(orders_global_);
  state_.pending.insert(state_.pending.end(), uses.begin(), uses.end());
  for (std::vector<MemoryUse>& head : std::span(heads_).last(state_.open_loops)) {
    head.insert(head.end(), uses.begin(), uses.end());
  }
}

void SharedMemory::barrier(bool orders_global) {
  if (!alone_) synchronise(orders_global || orders_global_);
}

void SharedMemory::synchronise(bool global) {
  if (partial_barrier_) {
    b_.call(*partial_barrier_, {});
  } else {
    b_.barrier(global);
  }
  ++barriers_;
  state_ = {};
}

void SharedMemory::merge(const State& other) {
  for (const MemoryUse& use : other.pending) {
    if (std::ranges::find(state_.pending, use) == state_.pending.end()) state_.pending.push_back(use);
  }
  state_.open_loops = std::max(state_.open_loops, other.open_loops);
}

void SharedMemory::branch(kir::Expr condition, const kir::Builder::Body& then,
                          const kir::Builder::Body& otherwise) {
  bool has_barrier = false;
  const auto closed = [&](const kir::Builder::Body& body) {
    const int before = barriers_;
    body();
    has_barrier = !condition.constant() && close(before);
  };
  // The builder may run either body, or neither.
  const int at_entry = barriers_;
  const State entry = state_;
  State first = entry;
  const kir::Builder::Body first_body = [&] {
    closed(then);
    first = std::exchange(state_, entry);
  };
  bool deferred = false;
  const kir::Builder::Body second_body = [&] {
    deferred = has_barrier;
    if (!deferred) closed(otherwise);
  };
  b_.if_(condition, first_body, otherwise ? second_body : otherwise);
  if (deferred) {
    // That fails if the other branch ends with a barrier too, so it gets an `if` of its own, behind a
    // barrier.
    synchronise(orders_global_);
    b_.if_(~condition, [&] { closed(otherwise); });
  }
  merge(first);
  if (!condition.constant()) close(at_entry);
}

bool SharedMemory::close(int before) {
  if (barriers_ == before || some_returned_ || b_.target().language != Language::opencl) return false;
  synchronise(orders_global_);
  barriers_at_fork_ = barriers_at_fork_.value_or(0);
  return true;
}

void SharedMemory::leave(bool all_threads) {
  b_.return_();
  some_returned_ = some_returned_ || !all_threads;
  barriers_at_fork_ = barriers_;
}

void SharedMemory::finish() {
  if (barriers_at_fork_) close(*barriers_at_fork_);
}

void SharedMemory::repeated(const kir::Builder::Body& body) {
  begin_iteration();
  body();
  end_iteration();
}

void SharedMemory::repeat_while(const std::function<kir::Expr()>& condition, const kir::Builder::Body& body) {
  State at_exit;
  const int before = barriers_;
  const std::size_t depth = heads_.size();
  const auto test = [&] {
    begin_iteration();
    const kir::Expr holds = condition();
    at_exit = state_;
    return holds;
  };
  b_.while_(test, [&] {
    body();
    // The test may hold barriers, so this is a branch between them.
    close(before);
    end_iteration();
  });
  heads_.resize(depth);
  if (at_exit.open_loops > 0) --at_exit.open_loops;
  state_.open_loops = std::min(state_.open_loops, depth);
  merge(at_exit);
  close(before);
}

void SharedMemory::begin_iteration() {
  heads_.emplace_back();
  ++state_.open_loops;
}

void SharedMemory::end_iteration() {
  if (conflicts(heads_.back())) synchronise(orders_global_);
  heads_.pop_back();
  if (state_.open_loops > 0) --state_.open_loops;
}

void SharedMemory::loop(std::string_view name, kir::Expr begin, kir::Expr end, kir::Expr step,
                        const std::function<void(kir::Expr)>& body) {
  const State entry = state_;
  const int before = barriers_;
  const bool may_be_skipped = !(begin < end).constant();
  b_.for_(name, begin, end, step, 0, [&](kir::Expr counter) {
    repeated([&] { body(counter); });
    // One that runs at most once is printed as a branch.
    if (may_be_skipped && counter == begin) close(before);
  });
  merge(entry);
  if (may_be_skipped) close(before);
}

}  // namespace ckw::lower
