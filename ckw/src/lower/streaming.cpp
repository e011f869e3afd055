#include "lower/streaming.h"

#include <fmt/core.h>

#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/nest.h"
#include "lower/prefetch.h"
#include "print/dialect.h"

namespace ckw::lower {
namespace {

/// Half of a large last-level cache: the inputs pass through it too.
constexpr std::int64_t least_tensor_bytes = std::int64_t{16} << 20;
/// A line that a run fills only in part is slow to write in this way.
constexpr int least_run_bytes = 512;

/// Beside a pass that costs this much, the lines are better fetched ahead, while memory is idle.
constexpr int least_hiding_cost = 12;

// The locked instruction with which a driver ends a work-group drains these stores. For a single float, LLVM
// would drop the hint.
constexpr std::string_view single_store =
    R"(static inline void {0}(__global {1}* p, {1} value, bool past_caches) {{
#if defined(__clang__) && defined(__x86_64__)
  if (past_caches) __asm__("movnti %1, %0" : "=m"(*p) : "r"(value));
  else
#endif
  *p = value;
}}
)";
constexpr std::string_view vector_store =
    R"(static inline void {0}(__global {1}* p, {1}{2} value, bool past_caches) {{
#if defined(__clang__) && defined(__x86_64__)
  typedef {1}{2} __attribute__((aligned(sizeof({1})))) unaligned;
  if (past_caches && (size_t)p % sizeof(value) == 0) __builtin_nontemporal_store(value, (__global {1}{2}*)p);
  else *(__global unaligned*)p = value;
#else
  vstore{2}(value, 0, p);
#endif
}}
)";

kir::Helper streaming_store(kir::Type type) {
  const std::string name = fmt::format("ckw_stream_{}x{}", to_string(type.dtype), type.lanes);
  return {.name = name,
          .text = fmt::format(fmt::runtime(type.lanes == 1 ? single_store : vector_store), name,
                              printing::dialect_of(Language::opencl).type(type.dtype), type.lanes)};
}

class StreamingStore {
 public:
  StreamingStore(Lowering& l, Id id, const Nest& nest)
      : l_(l),
        id_(id),
        nest_(nest),
        tensor_(l.program[id].get<tir::Access>().tensor),
        spec_(l.program.tensor_of(l.program[id]).parameter.spec),
        count_(count_along(l, nest.type, nest.lane_axis)) {
    const int bytes = size_of(spec_.dtype);
    const Expr elements = l.arguments.component({.tensor = tensor_, .first = 0, .last = spec_.rank() - 1});
    streams_ = l.b.suggest_name(
        (elements >= least_tensor_bytes / bytes) & (count_ >= least_run_bytes / bytes), "streams");
  }

  /// Single elements up to the first aligned one, and then vectors. All go the same way and in order, since a
  /// line that is written in both ways, or in two visits, is slow.
  void write_run(const Point& row) const {
    kir::Builder& b = l_.b;
    const int lanes = nest_.lanes;
    l_.masked = l_.masked || !count_.constant();
    const Expr offset = l_.arguments.component({.of = tir::Component::Of::offset, .tensor = tensor_});
    const Expr start = offset / size_of(spec_.dtype) + locate(l_, id_, at(row, b.index(0))).index;
    // A constant count of whole vectors is not worth two more loops. Such a run streams if it is aligned.
    const bool as_is = start.facts().multiple_of(lanes) || count_.constant().value_or(1) % lanes == 0;
    const Expr gap = as_is ? b.index(0) : select(streams_, -start & (lanes - 1), 0);
    const Expr head = b.let("head", gap, {.min = 0, .max = lanes - 1});
    b.for_("col", b.index(0), head, b.index(1), 1, [&](Expr column) { write(at(row, column)); });
    const Expr rest = b.let("rest", count_ - head, {.min = 0});
    vector_loop(l_, "col", b.index(0), head.is(0) ? count_ : rest, lanes,
                [&](Expr column) { write(at(row, head + column)); });
  }

 private:
  [[nodiscard]] Point at(const Point& row, Expr column) const {
    return moved_to(l_, row, nest_.lane_axis, column);
  }

  void write(const Point& position) const {
    prefetch(l_, id_, position);
    const Expr value = evaluate_operand(l_, id_, spec_.rank() + 1, position);
    const Location location = locate(l_, id_, position);
    const int lanes = position.coordinates[nest_.lane_axis].lanes();
    if (location.mask || l_.b.access_width(location.buffer, location.index) != lanes) {
      store(l_, id_, position, value);
      return;
    }
    report(l_, id_, location, lanes);
    const Expr address = l_.b.address(location.buffer, location.index);
    const Expr vector = l_.b.splat(value, lanes);
    l_.b.call(streaming_store(vector.type()), std::array{address, vector, streams_});
  }

  Lowering& l_;
  Id id_;
  const Nest& nest_;
  int tensor_;
  const TensorSpec& spec_;
  Expr count_;
  Expr streams_;
};

bool writes_long_runs(const tir::Program& program, const Plan& plan, Id store) {
  const tir::Op& op = program[store];
  if (op.kind != Kind::store) return false;
  const tir::Declaration& tensor = program.tensor_of(op);
  const TensorSpec& spec = tensor.parameter.spec;
  const int axis = plan[store].write_axis;
  if (tensor.parameter.kind != Parameter::Kind::output || tensor.is_sample() || axis < 0 ||
      spec.contiguous_axis() < 0 || program[op.operands[spec.contiguous_axis()]].type.single())
    return false;
  if (!is_buffer_window(program, op) || !moves_plain_elements(program, op)) return false;
  const int source_axis = plan[store].read_axis;
  return size_of(spec.dtype) >= 4 && may_outgrow_caches(spec) && (source_axis < 0 || source_axis == axis) &&
         op.type.shape[axis] * size_of(spec.dtype) >= least_run_bytes;
}

}  // namespace

bool may_outgrow_caches(const TensorSpec& spec) {
  double bytes = size_of(spec.dtype);
  for (const Extent& dim : spec.dims) bytes *= static_cast<double>(dim.value.value_or(least_tensor_bytes));
  return bytes >= least_tensor_bytes;
}

void plan_streams(const tir::Program& program, Plan& plan) {
  if (program.target.language != Language::opencl) return;
  const auto hides_fetching = [&](Id id) {
    return program[id].kind == Kind::reduce && plan[id].cost >= least_hiding_cost;
  };
  for (const tir::Block& block : program.blocks) {
    if (std::ranges::any_of(block.ops, hides_fetching)) continue;
    for (const Id id : block.ops) plan[id].may_stream = writes_long_runs(program, plan, id);
  }
}

bool store_streaming(Lowering& l, Id store) {
  if (!l.plan[store].may_stream) return false;
  const Nest nest = nest_of(l, store);
  if (nest.channel_axis >= 0 || nest.lanes == 1) return false;
  const StreamingStore writer(l, store, nest);
  for_each(l, row_starts(nest, nest.lane_axis), [&](const Point& row) { writer.write_run(row); });
  return true;
}

}  // namespace ckw::lower
