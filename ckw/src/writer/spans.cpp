#include "writer/spans.h"

#include <algorithm>
#include <bit>

#include "ir/host_value.h"

namespace ckw {
namespace detail {
namespace {

Span make_span(Call& call, Id origin, Id limit, tir::SpanInfo info) {
  return Span(call.handle(call.add({.kind = Kind::span, .operands = {origin, limit}, .attribute = info})));
}

Id add_grid_axis(Call& call, Id extent, int size) {
  tir::Program& program = call.program();
  if (call.recorder().open.size() > 1) call.fail("the grid cannot be declared inside a loop or a condition.");
  if (!tir::host_value(program, extent)) {
    call.fail(
        "the host must be able to compute the extent: use integer arithmetic on components, scalar "
        "arguments and literals.");
  }
  if (program.options.scope == Scope::thread) {
    if (call.recorder().collectives > 0)
      call.fail("a grid of threads cannot follow work by the whole group.");
    call.recorder().partly_returned = true;
  }
  program.grid.push_back({.extent = extent, .size = span_size(call, size)});
  return call.add({.kind = Kind::grid_origin,
                   .type = {.scope = program.options.scope},
                   .attribute = static_cast<int>(program.grid.size()) - 1});
}

Span grid_span(Call& call, Id extent, int size) {
  const Id origin = add_grid_axis(call, extent, size);
  return stepped_span(call, origin, call.constant(idx, 0), size, extent);
}

/// One widest access for each GPU thread; on a CPU, enough work to hide the cost of starting a group.
int elementwise_size(const tir::Program& program, Id extent) {
  constexpr int cpu_elements = 16384;
  constexpr int gpu_threads = 256;
  int narrowest = 4;
  for (const tir::Declaration& declaration : program.declarations) {
    if (declaration.parameter.kind == Parameter::Kind::scalar) continue;
    narrowest = std::min(narrowest, size_of(declaration.parameter.spec.dtype));
  }
  const int lanes = program.target.vector_bytes / narrowest;
  if (program.options.scope == Scope::thread) return lanes;
  const int threads = program.options.threads > 0 ? program.options.threads : gpu_threads;
  const int size = program.target.cpu ? cpu_elements : threads * lanes;
  const std::int64_t known = tir::constant_value(program, extent).value_or(size);
  return static_cast<int>(
      known < size ? std::bit_ceil(static_cast<unsigned>(std::max<std::int64_t>(known, 1))) : size);
}

}  // namespace

bool host_can_compute(const Tile& scalar) {
  return tir::host_value(scalar.handle().recorder->program, scalar.handle().id).has_value();
}

int span_size(const Call& call, int size) {
  if (size < 1 || size > max_tile_elements)
    call.fail("the size must be from 1 to {}, not {}.", max_tile_elements, size);
  return size;
}

Span stepped_span(Call& call, Id origin, Id begin, int size, Id limit) {
  const std::optional<std::int64_t> first = tir::constant_value(call.program(), begin);
  const std::optional<std::int64_t> last = tir::constant_value(call.program(), limit);
  const bool full = size == 1 || (first && last && (*last - *first) % size == 0);
  return make_span(call, origin, limit, {.size = size, .nonempty = true, .full = full});
}

}  // namespace detail

using detail::Call;
using tir::Id;

Span KernelWriter::grid(const Operand& extent) {
  Call call("grid", recorder(extent.where), extent.where);
  const Id limit = call.position(extent, "extent");
  return detail::grid_span(call, limit, detail::elementwise_size(call.program(), limit));
}

Span KernelWriter::grid(const Operand& extent, int size) {
  Call call("grid", recorder(extent.where), extent.where);
  return detail::grid_span(call, call.position(extent, "extent"), size);
}

Span KernelWriter::grid(const GridAxis& axis) {
  Span span = grid(axis.extent, axis.size);
  recorder(axis.extent.where).program.grid.back().backwards = axis.backwards;
  return span;
}

std::array<Span, 2> KernelWriter::grid(const GridAxis& outer, const GridAxis& inner) {
  return {grid(outer), grid(inner)};
}

Tile KernelWriter::grid_index(const Operand& extent) {
  Call call("grid_index", recorder(extent.where), extent.where);
  return call.tile(detail::add_grid_axis(call, call.position(extent, "extent"), 1));
}

Span KernelWriter::span(const Operand& origin, int size) {
  Call call("span", recorder(origin.where), origin.where);
  const Id first = call.position(origin, "origin");
  const Id limit = call.map(Opcode::add, {first, call.constant(idx, detail::span_size(call, size))});
  return detail::make_span(call, first, limit, {.size = size, .nonempty = true, .full = true});
}

Span KernelWriter::span(const Operand& origin, int size, const Operand& limit) {
  Call call("span", recorder(origin.where), origin.where);
  const Id first = call.position(origin, "origin");
  const Id last = call.position(limit, "limit");
  const std::optional<std::int64_t> from = tir::constant_value(call.program(), first);
  const std::optional<std::int64_t> to = tir::constant_value(call.program(), last);
  const bool full = from && to && *from <= *to - detail::span_size(call, size);
  return detail::make_span(call, first, last,
                           {.size = detail::span_size(call, size), .nonempty = full, .full = full});
}

Span KernelWriter::overlapping(const Span& block, Where where) {
  Call call("overlapping", recorder(where), where);
  const tir::SpanInfo info = call.program()[call.use(block.handle())].get<tir::SpanInfo>();
  if (info.full) return block;
  if (!info.nonempty) call.fail("the span must be a block of a grid or a loop.");
  const Tile limit = block.limit();
  const std::string claim =
      fmt::format("the extent of an overlapping span is at least its size, {}", info.size);
  require({limit >= info.size, where}, claim);
  const tir::Program& program = call.program();
  if (const Id counter = block.origin().handle().id; program[counter].kind == tir::Kind::parameter) {
    const Tile begin = call.tile(program[program.parent(counter)].operands[0]);
    if (begin.as_constant() != 0) {
      const Tile stays_inside = limit <= begin || limit - begin >= info.size;
      if (detail::host_can_compute(stays_inside)) require({stays_inside, where}, claim);
    }
  }
  const Tile origin = min(block.origin(), limit - info.size);
  return detail::make_span(call, origin.handle().id, limit.handle().id,
                           {.size = info.size, .nonempty = true, .full = true});
}

}  // namespace ckw
