// Shared memory: hands out arrays, and places the barriers that order a work-group's accesses.
//
// It tracks what has been read and written since the last barrier and adds one on a conflict. The end of a
// loop body is checked against its beginning, so that a write in one iteration meets the reads of the next.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/builder.h"

namespace ckw::lower {

struct MemoryUse {
  enum class Mode : std::uint8_t { read, write, atomic };

  kir::Buffer buffer;
  Mode mode = Mode::read;
  /// Set for an access that never meets its own other iterations.
  int disjoint_access = -1;
  /// Only atomics of one kind commute.
  int atomic_kind = 0;

  friend bool operator==(const MemoryUse&, const MemoryUse&) = default;
};

class SharedMemory {
 public:
  SharedMemory(kir::Builder& b, int threads, bool orders_global)
      : b_(b), alone_(threads == 1), orders_global_(orders_global) {}

  /// An array that is the caller's from time `from` to time `until`.
  kir::Buffer acquire(std::string_view name, DType dtype, std::int64_t size, int from, int until);
  [[nodiscard]] std::int64_t bytes() const;

  /// Announces accesses that the whole group is about to make, in any order.
  void before(std::span<const MemoryUse> uses);
  void before(const MemoryUse& use) { before({&use, 1}); }
  /// A barrier, whether or not the accesses announced need one.
  void barrier(bool orders_global = true);
  /// From now on barriers are calls of this, for a group of which only a part runs the program.
  void use_barrier(kir::Helper helper) { partial_barrier_ = std::move(helper); }
  [[nodiscard]] int barriers() const { return barriers_; }

  /// Builder::if_, for branches that may hold such accesses.
  void branch(kir::Expr condition, const kir::Builder::Body& then, const kir::Builder::Body& otherwise);
  /// Wraps what a loop repeats.
  void repeated(const kir::Builder::Body& body);
  void repeat_while(const std::function<kir::Expr()>& condition, const kir::Builder::Body& body);
  /// Builder::for_.
  void loop(std::string_view name, kir::Expr begin, kir::Expr end, kir::Expr step,
            const std::function<void(kir::Expr)>& body);
  /// Builder::return_.
  void leave(bool all_threads);
  /// At the end of the kernel.
  void finish();

 private:
  struct Array {
    kir::Buffer buffer;
    DType dtype;
    std::int64_t size;
    int until;
  };
  struct State {
    std::vector<MemoryUse> pending;
    /// How many of the innermost loops' bodies may have come this far without a barrier.
    std::size_t open_loops = 0;
  };

  void begin_iteration();
  void end_iteration();
  void synchronise(bool global);
  void merge(const State& other);
  /// Ends code that not all groups run with a barrier, if it is OpenCL and has added any to the count
  /// `before`. PoCL lets all threads follow the first one through the conditions between a barrier and such
  /// an end.
  bool close(int before);
  [[nodiscard]] bool conflicts(std::span<const MemoryUse> uses) const;

  kir::Builder& b_;
  bool alone_;
  bool orders_global_;
  int barriers_ = 0;
  /// To PoCL, all that follows a return or a barrier under a condition is a branch. If there is either, this
  /// is the count at the last return, or 0.
  std::optional<int> barriers_at_fork_;
  /// Whether a part of a group may have returned, so that no barrier may be added.
  bool some_returned_ = false;
  std::optional<kir::Helper> partial_barrier_;
  std::vector<Array> arrays_;
  State state_;
  /// For each enclosing loop, the accesses that its body can make before its first barrier.
  std::vector<std::vector<MemoryUse>> heads_;
};

}  // namespace ckw::lower
