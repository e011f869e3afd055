// Reductions. A thread folds its own elements, and then threads combine their results, digit by
// digit.
#include <algorithm>

#include "lower/gpu/gpu_plan.h"
#include "lower/nest.h"
#include "lower/prefetch.h"

namespace ckw::lower {
namespace {

using Mode = MemoryUse::Mode;

/// Independent chains of vectors, to hide the latency of a CPU's additions.
constexpr int cpu_chains = 4;
/// The most threads' results that one thread reads from shared memory in a round.
constexpr int shared_radix = 16;
/// Of a GPU thread's elements. Each run has a test, so with this many, whole tiles get a version without.
constexpr int many_runs = 16;

class Reduction {
 public:
  Reduction(Lowering& l, Id id)
      : l_(l),
        id_(id),
        op_(l.program[id]),
        axis_(op_.get<int>()),
        count_(static_cast<int>(op_.operands.size()) / 2),
        nest_(nest_of(l, id)),
        results_(nest_) {
    results_.type = op_.type;
    results_.layout[axis_] = {};
    if (!l.plan.rolled || results_.lane_axis == axis_) results_.lane_axis = -1;
    results_.guarded = results_.fast_interior = false;
    // The search walks the whole program, which a kernel of many reductions and no dot should not pay for.
    const bool after_dot = !l.kernel.report.dots.empty();
    if (!l.plan.rolled && l.plan[id].element_bytes == 0 && after_dot &&
        feeding_dot(l.program, op_.operands[0]) != none) {
      // A dot's sums are many to a thread, so tests would cost as much as the work. Rows that are missing can
      // be reduced like the rest, and whole rows need no test.
      nest_.type.bounds[1 - axis_] = none;
      nest_.fast_interior = true;
    }
    if (!l.plan.rolled && nest_.layout[axis_].registers() >= many_runs * nest_.layout[axis_].run())
      nest_.fast_interior = true;
  }

  void run() {
    const Id first = op_.operands[0];
    if (l_.plan[first].partner == id_)
      l_.slots[first].piece = declare_piece(l_, name_of(l_, first), nest_.type, nest_.layout);
    for (int i = 0; i < count_; ++i) {
      tir::Type type = op_.type;
      type.dtype = l_.program[op_.operands[i]].type.dtype;
      pieces_.push_back(declare_piece(l_, name_of(l_, id_), type, results_.layout));
    }
    if (l_.plan.rolled && nest_.lane_axis == axis_) {
      for_each(l_, results_, [&](const Point& position) { write(position, fold_row(position)); });
    } else {
      fold_own_elements();
      for (const Digit digit : nest_.layout[axis_].digits()) {
        if (digit.counts_threads()) combine_threads(digit);
      }
    }
    l_.slots[id_].piece = pieces_[0];
    l_.slots[id_].results = pieces_;
  }

 private:
  template <typename Make>
  [[nodiscard]] Tuple each(const Make& make) const {
    Tuple values;
    for (int i = 0; i < count_; ++i) values.push_back(make(i));
    return values;
  }

  [[nodiscard]] Tuple identities(int lanes) const {
    return each([&](int i) { return l_.b.splat(scalar(l_, op_.operands[count_ + i]), lanes); });
  }
  [[nodiscard]] Tuple read(const Point& position) const {
    return each([&](int i) { return read_piece(l_, pieces_[i], position.registers); });
  }
  void write(const Point& position, const Tuple& values) const {
    for (int i = 0; i < count_; ++i) write_piece(l_, pieces_[i], position.registers, values[i]);
  }

  [[nodiscard]] Tuple inputs(const Point& position) const {
    prefetch(l_, id_, position);
    const int lanes = nest_.lane_axis < 0 ? 1 : position.coordinates[nest_.lane_axis].lanes();
    return each([&](int i) {
      const Id input = op_.operands[i];
      if (l_.plan[input].partner != id_) return l_.b.splat(evaluate(l_, input, position), lanes);
      const Expr value = compute(l_, input, position);
      write_piece(l_, l_.slots[input].piece, position.registers, value);
      return l_.b.splat(value, lanes);
    });
  }

  [[nodiscard]] Tuple fold_lanes(Tuple values) const {
    for (int half = values[0].lanes() / 2; half > 0; half /= 2) {
      const Tuple low = each([&](int i) { return l_.b.extract(values[i], 0, half); });
      const Tuple high = each([&](int i) { return l_.b.extract(values[i], half, half); });
      values = combine(l_, id_, low, high);
    }
    return values;
  }

  void fold_own_elements() {
    for_each(l_, results_, [&](const Point& position) { write(position, identities(1)); });
    for_each(l_, nest_, [&](const Point& position) {
      const Tuple values = nest_.lane_axis == axis_ ? fold_lanes(inputs(position)) : inputs(position);
      write(position, combine(l_, id_, read(position), values));
    });
  }

  /// A running result in variables.
  using Chain = std::vector<kir::Variable>;

  [[nodiscard]] Chain start_chain(const Tuple& values) const {
    Chain chain;
    for (const Expr value : values) chain.push_back(l_.b.variable("partial", value));
    return chain;
  }
  [[nodiscard]] Tuple value_of(const Chain& chain) const {
    return each([&](int i) { return l_.b.read(chain[i]); });
  }
  void extend(const Chain& chain, const Tuple& values) const {
    const Tuple next = combine(l_, id_, value_of(chain), values);
    for (int i = 0; i < count_; ++i) l_.b.assign(chain[i], next[i]);
  }

  /// Folds [begin, end) of a CPU's row into `total`, with this many vectors of its lanes at a time.
  [[nodiscard]] Tuple fold_run(const Point& row, Tuple total, Expr begin, Expr end, int vectors) const {
    if (begin == end) return total;
    const int lanes = total[0].lanes();
    std::vector<Chain> chains;
    chains.reserve(vectors);
    for (int chain = 0; chain < vectors; ++chain)
      chains.push_back(start_chain(chain == 0 ? total : identities(lanes)));
    l_.b.for_("col", begin, end, l_.b.index(vectors * lanes), 1, [&](Expr at) {
      for (int chain = 0; chain < vectors; ++chain)
        extend(chains[chain], inputs(moved_to(l_, row, axis_, lanes_from(at + chain * lanes, lanes))));
    });
    total = value_of(chains[0]);
    for (const Chain& chain : std::span(chains).subspan(1)) total = combine(l_, id_, total, value_of(chain));
    return total;
  }

  /// Folds in the vector that ends at `count`, without its lanes before `done`.
  [[nodiscard]] Tuple fold_last_vector(const Point& row, const Tuple& total, Expr done, Expr count) const {
    const int lanes = nest_.lanes;
    const Chain chain = start_chain(total);
    l_.b.if_((done < count) & (count >= lanes), [&] {
      const Expr start = l_.b.let("last", count - lanes, {.min = 0});
      const Tuple values = inputs(moved_to(l_, row, axis_, lanes_from(start, lanes)));
      const Expr lane = l_.b.cast(lanes_from(l_.b.index(0), lanes), i32);
      const Expr is_new = l_.b.suggest_name(lane >= l_.b.cast(done - start, i32), "is_new");
      const Tuple neutral = identities(lanes);
      extend(chain, each([&](int i) { return select(is_new, values[i], neutral[i]); }));
    });
    return value_of(chain);
  }

  /// On a CPU: several vectors at a time, then one, then what is left.
  [[nodiscard]] Tuple fold_row(const Point& row) const {
    const int lanes = nest_.lanes;
    const Expr count = count_along(l_, nest_.type, axis_);
    l_.masked = l_.masked || !count.facts().multiple_of(lanes) || !count.constant();
    const auto in_steps_of = [&](int step) {
      return count.facts().multiple_of(step) ? count : count / step * step;
    };
    const bool long_row = nest_.type.shape[axis_] >= 2 * cpu_chains * lanes;
    const int chains = long_row && count_ == 1 && l_.plan[id_].cost <= cpu_chains ? cpu_chains : 1;
    Tuple total = fold_run(row, identities(lanes), l_.b.index(0), in_steps_of(chains * lanes), chains);
    Expr done = in_steps_of(lanes);
    total = fold_run(row, total, in_steps_of(chains * lanes), done, 1);
    if (nest_.overlaps && done != count) {
      total = fold_last_vector(row, total, done, count);
      done = select(count >= lanes, count, 0);
    }
    return fold_run(row, fold_lanes(total), done, count, 1);
  }

  void combine_threads(Digit digit) {
    while (digit.size % 2 == 0 && shuffles_natively(l_, digit.stride * 2)) {
      for_each(l_, results_, [&](const Point& position) {
        const Tuple own = read(position);
        const Tuple other = each([&](int i) { return l_.b.shuffle_xor(own[i], digit.stride); });
        write(position, combine(l_, id_, own, other));
      });
      digit = {.size = digit.size / 2, .stride = digit.stride * 2};
    }
    while (digit.size > 1) {
      int radix = std::min(digit.size, shared_radix);
      while (digit.size % radix != 0) --radix;
      if (radix == 1) radix = digit.size;
      combine_through_memory({.size = radix, .stride = digit.stride});
      digit = {.size = digit.size / radix, .stride = digit.stride * radix};
    }
  }

  /// All the threads of a digit read its values in one order, so they get the very same result.
  void combine_through_memory(Digit digit) {
    const int threads = l_.plan.threads;
    std::vector<MemoryUse> uses;
    for (int i = 0; i < count_; ++i) {
      const kir::Buffer array =
          scratch(l_, l_.program[op_.operands[i]].type.dtype, std::int64_t{pieces_[i].size()} * threads);
      uses.push_back({.buffer = array, .mode = Mode::write});
    }
    const auto slot = [&](const Point& position, Expr thread) {
      return piece_index(l_, pieces_[0], position.registers) * threads + thread;
    };
    l_.shared.before(uses);
    for_each(l_, results_, [&](const Point& position) {
      const Tuple own = read(position);
      for (int i = 0; i < count_; ++i) l_.b.store(uses[i].buffer, slot(position, l_.b.thread_id()), own[i]);
    });
    for (MemoryUse& use : uses) use.mode = Mode::read;
    l_.shared.before(uses);
    const int span = digit.size * digit.stride;
    const Expr first = l_.b.thread_id() / span * span + l_.b.thread_id() % digit.stride;
    for_each(l_, results_, [&](const Point& position) {
      const auto values_of = [&](Expr thread) {
        return each(
            [&](int i) { return l_.b.load(uses[i].buffer, slot(position, first + thread * digit.stride)); });
      };
      const Chain chain = start_chain(values_of(l_.b.index(0)));
      l_.b.for_("other", l_.b.index(1), l_.b.index(digit.size), l_.b.index(1), 0,
                [&](Expr thread) { extend(chain, values_of(thread)); });
      write(position, value_of(chain));
    });
  }

  Lowering& l_;
  Id id_;
  const tir::Op& op_;
  int axis_;
  int count_;
  Nest nest_;
  /// Over the results.
  Nest results_;
  std::vector<Piece> pieces_;
};

}  // namespace

Tuple combine(Lowering& l, Id id, const Tuple& left, const Tuple& right) {
  const tir::Block& combiner = l.program.blocks[l.program[id].blocks[0]];
  for (std::size_t i = 0; i < left.size(); ++i) {
    l.slots[combiner.parameters[i]].scalar = left[i];
    l.slots[combiner.parameters[left.size() + i]].scalar = right[i];
  }
  for (const Id op : combiner.ops) l.slots[op].scalar = compute(l, op, {});
  const int lanes = std::max(left[0].lanes(), right[0].lanes());
  Tuple result;
  for (const Id yielded : combiner.yields) result.push_back(l.b.splat(scalar(l, yielded), lanes));
  return result;
}

void lower_reduce(Lowering& l, Id id) { Reduction(l, id).run(); }

}  // namespace ckw::lower
