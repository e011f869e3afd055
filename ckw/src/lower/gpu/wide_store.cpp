// Wide stores of a tensor core's sums.
//
// The four lanes of a quad hold short runs of a row in turn. Lanes that swap 2 or 4 of their runs by shuffles
// each get one run that is 2 or 4 times as long, with no shared memory and no barrier. The same swap
// deals out a wide load, such as that of a residual.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "lower/access_patterns.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/gpu_plan.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

constexpr int quad = 4;

/// Among `runs` neighbouring lanes, run j of lane i becomes run i of lane j. A run is `length` words.
kir::Helper transposing_helper(int runs, int length) {
  return ptx::helper(fmt::format("ckw_transpose_{}_runs_of_{}", runs, length), "unsigned* words",
                     fmt::format(R"(  #pragma unroll
  for (int bit = 1; bit < {0}; bit *= 2) {{
    const bool upper = (threadIdx.x & bit) != 0;
    #pragma unroll
    for (int low = 0; low < {0} * {1}; ++low) {{
      if ((low / {1} & bit) != 0) continue;
      const int high = low + bit * {1};
      const unsigned got = __shfl_xor_sync(0xffffffff, upper ? words[low] : words[high], bit);
      words[low] = upper ? got : words[low];
      words[high] = upper ? words[high] : got;
    }}
  }})",
                                 runs, length));
}

class WideStore {
 public:
  WideStore(Lowering& l, Id store)
      : l_(l),
        id_(store),
        narrow_(nest_of(l, store)),
        wide_(narrow_),
        axis_(narrow_.lane_axis),
        value_slot_(l.program.tensor_of(l.program[store]).parameter.spec.rank() + 1) {}

  bool run() {
    if (!widen() || !is_aligned(id_, {0, 1, 2, 3})) return false;
    for (const Reach& reach : l_.plan[id_].reaches) {
      if (can_load_wide(reach)) loads_.push_back(reach);
    }
    // Every lane must take part in the shuffles, so they can be guarded only by what holds for all.
    Expr interior = l_.b.constant(boolean, true);
    for (int axis = 0; axis < narrow_.type.rank; ++axis) {
      const Expr count = count_along(l_, narrow_.type, axis);
      if (reads_memory(l_, id_) || (axis == axis_ && !count.facts().multiple_of(wide_.lanes))) {
        interior = interior & (count >= narrow_.type.shape[axis]);
      } else {
        limits_[axis] = count;
      }
    }
    const auto inner = [&] { for_each(l_, wide_, [&](const Point& position) { store_run(position); }); };
    l_.b.if_(interior, inner, [&] { store_edge(); });
    return true;
  }

 private:
  bool widen() {
    if (l_.program.target.sm == 0 || axis_ < 0 || !shuffles_natively(l_, quad)) return false;
    const std::vector<Digit>& digits = narrow_.layout[axis_].digits();
    const int bytes = size_of(narrow_.type.dtype);
    if (digits.size() < 3 || digits[0].counts_threads() || digits[1] != Digit{.size = quad, .stride = 1} ||
        digits[2].counts_threads() || digits[0].size != narrow_.lanes || bytes > 4 ||
        narrow_.type.dtype == boolean) {
      return false;
    }
    runs_ = std::gcd(digits[2].size, std::min(chunk_bytes / bytes / narrow_.lanes, quad));
    wide_.lanes = narrow_.lanes * runs_;
    wide_.guarded = wide_.fast_interior = false;
    wide_.layout[axis_] = {{.size = wide_.lanes},
                           {.size = quad / runs_, .stride = runs_},
                           {.size = runs_, .stride = 1},
                           {.size = digits[2].size / runs_}};
    for (const Digit digit : std::span(digits).subspan(3)) wide_.layout[axis_].append(digit);
    return runs_ > 1 && narrow_.lanes > 1 && whole_warps_store() && is_plain(id_);
  }

  [[nodiscard]] int run_bytes() const { return narrow_.lanes * size_of(narrow_.type.dtype); }
  [[nodiscard]] int run_words() const { return divide_up(run_bytes(), 4); }

  [[nodiscard]] bool whole_warps_store() const {
    for (int axis = 0; axis < narrow_.type.rank; ++axis) {
      if (narrow_.layout[axis].capacity() != narrow_.type.shape[axis]) return false;
    }
    return std::ranges::all_of(unused_threads(narrow_.layout, l_.plan.threads).value(),
                               [](Digit digit) { return digit.stride % warp_size == 0; });
  }

  /// Whether a load or store has plain elements, whose addresses can be had in another layout.
  [[nodiscard]] bool is_plain(Id access) const {
    const TensorSpec& spec = l_.program.tensor_of(l_.program[access]).parameter.spec;
    if (!moves_plain_elements(l_.program, l_.program[access]) || !spec.blocks.empty()) return false;
    const std::vector<Id>& operands = l_.program[access].operands;
    const auto is_tile = [&](Id id) { return !l_.program[id].type.single(); };
    return std::ranges::all_of(
        dependencies(l_.program, {operands.begin(), operands.begin() + spec.rank() + 1}, is_tile),
        [&](Id id) {
          return !is_tile(id) || (l_.plan[id].home == Home::lazy && l_.program[id].kind <= Kind::axes);
        });
  }

  /// The same place in a value whose axes are these of the store's.
  [[nodiscard]] Point seen_by(Id value, const PerAxis<int>& axes, const Point& position) const {
    Point own{.visit = position.visit};
    for (int axis = 0; axis < l_.program[value].type.rank; ++axis) {
      own.coordinates[axis] = axes[axis] < 0 ? l_.b.index(0) : position.coordinates[axes[axis]];
      own.registers[axis] = axes[axis] < 0 ? l_.b.index(0) : position.registers[axes[axis]];
    }
    return own;
  }

  /// What is broadcast, such as a bias, is too little to be worth the shuffles.
  bool can_load_wide(const Reach& reach) {
    const tir::Op& load = l_.program[reach.value];
    return load.kind == Kind::load && l_.plan[reach.value].home == Home::lazy && !reach.shifted &&
           !l_.program.tensor_of(load).shared() && load.type.elements() == narrow_.type.elements() &&
           narrow_.lanes * size_of(load.type.dtype) == 4 * run_words() && is_plain(reach.value) &&
           is_aligned(reach.value, reach.axes);
  }

  /// Gives this lane's runs of a load, as `evaluate` would.
  std::vector<Expr> load_runs(const Reach& reach, const Point& position) {
    const kir::Buffer words = l_.b.local_array("loaded", u32, runs_ * run_words());
    int next = 0;
    for (const Expr word : to_words(evaluate(l_, reach.value, seen_by(reach.value, reach.axes, position))))
      l_.b.store(words, l_.b.index(next++), word);
    swap_runs(words);
    const DType dtype = l_.program[reach.value].type.dtype;
    const int bytes = size_of(dtype);
    std::vector<Expr> runs;
    for (int at = 0; std::ssize(runs) < runs_;) {
      std::vector<Expr> lanes;
      for (; std::ssize(lanes) < narrow_.lanes; at += bytes)
        lanes.push_back(
            l_.b.cast(l_.b.load(words, l_.b.index(at / 4)) >> (at % 4 * 8), integer_type(bytes, false)));
      runs.push_back(l_.b.bit_cast(l_.b.pack(lanes), dtype));
    }
    return runs;
  }

  void swap_runs(kir::Buffer words) {
    l_.b.call(transposing_helper(runs_, run_words()), std::array{l_.b.address(words, l_.b.index(0))});
  }

  void leave_memo(const Reach& reach, const Point& position, Expr value) {
    Slot& slot = l_.slots[reach.value];
    if (std::exchange(slot.memo_visit, position.visit) != position.visit) slot.memos.clear();
    slot.memos.push_back({seen_by(reach.value, reach.axes, position).coordinates, value});
  }

  /// Nothing uses what is built here, so it is not printed.
  bool is_aligned(Id access, const PerAxis<int>& axes) {
    bool aligned = false;
    for_each(l_, wide_, [&](const Point& position) {
      const Location to = locate(l_, access, seen_by(access, axes, position));
      aligned = to.buffer && !to.mask && l_.b.access_width(to.buffer, to.index) == wide_.lanes;
    });
    return aligned;
  }

  void store_run(const Point& position) {
    const int lanes = narrow_.lanes;
    const auto digit = [&](int size, int stride) {
      return thread_digit(l_.b, {.size = size, .stride = stride});
    };
    const Expr own = l_.b.extract(position.coordinates[axis_], 0);
    const Expr group = digit(quad / runs_, runs_);
    const Expr start = own - group * wide_.lanes - digit(runs_, 1) * (quad * lanes);
    const int length = run_words();
    std::vector<std::vector<Expr>> loaded;
    loaded.reserve(loads_.size());
    for (const Reach& reach : loads_) loaded.push_back(load_runs(reach, position));
    const kir::Buffer words = l_.b.local_array("words", u32, runs_ * length);
    for (int j = 0; j < runs_; ++j) {
      Point source = position;
      source.visit = ++l_.visits;
      source.coordinates[axis_] = lanes_from(start + (digit(quad, 1) + j * quad) * lanes, lanes);
      source.registers[axis_] = l_.b.extract(position.registers[axis_], j * lanes, lanes);
      for (std::size_t i = 0; i < loads_.size(); ++i) leave_memo(loads_[i], source, loaded[i][j]);
      const std::vector<Expr> run =
          to_words(l_.b.splat(evaluate_operand(l_, id_, value_slot_, source), lanes));
      for (int word = 0; word < length; ++word) l_.b.store(words, l_.b.index(j * length + word), run[word]);
    }
    swap_runs(words);

    Expr exists = l_.b.constant(boolean, true);
    for (int axis = 0; axis < narrow_.type.rank; ++axis) {
      if (limits_[axis]) exists = exists & (l_.b.extract(position.coordinates[axis], 0) < limits_[axis]);
    }
    report_access(l_, id_, wide_.lanes, !exists.is(1));
    l_.b.if_(exists, [&] {
      const Location to = locate(l_, id_, position);
      const int count = runs_ * run_bytes() / 4;
      const Expr first = lanes_from(l_.b.index(0), count);
      // Runs of two bytes each fill half a word.
      const Expr low = l_.b.load(words, run_bytes() == 2 ? first * 2 : first);
      const Expr value = run_bytes() == 2 ? low | l_.b.load(words, first * 2 + 1) << 16 : low;
      l_.b.store(l_.b.word_pointer("to", to.buffer, l_.b.extract(to.index, 0)), first, value);
    });
  }

  void store_edge() {
    Nest edge = narrow_;
    edge.fast_interior = false;
    if (!count_along(l_, edge.type, axis_).facts().multiple_of(edge.lanes)) edge.lanes = 1;
    for_each(l_, edge, [&](const Point& position) {
      store(l_, id_, position, evaluate_operand(l_, id_, value_slot_, position));
    });
  }

  Lowering& l_;
  Id id_;
  Nest narrow_;
  Nest wide_;
  int axis_;
  int value_slot_;
  int runs_ = 1;
  /// Those that are as wide as the store.
  std::vector<Reach> loads_;
  /// The counts that each wide store is tested against.
  PerAxis<Expr> limits_{};
};

}  // namespace

bool store_wide(Lowering& l, Id store) { return WideStore(l, store).run(); }

}  // namespace ckw::lower
