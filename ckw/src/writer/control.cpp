// Records conditions, loops, returns and barriers.
#include <algorithm>

#include "ir/host_value.h"
#include "writer/spans.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;

Id truth(Call& call, const Operand& condition) {
  const Id value = call.value(condition, boolean);
  if (call.type(value).elements() != 1) {
    call.fail("the condition must be a scalar, but is {}. Use select, or reduce it.", call.describe(value));
  }
  return call.with_axes(value, {});
}

bool per_thread(const Call& call, Id id) { return call.type(id).scope == Scope::thread; }

Id record_if(Call& call, const Operand& condition, const Body& body) {
  const Id branch = call.add({.kind = Kind::if_, .operands = {truth(call, condition)}});
  call.record_in(call.new_block(branch), per_thread(call, branch), body);
  return branch;
}

/// Runs `body` in the else block of the last condition of the chain that starts at `first`.
void in_else(Call& call, Id first, const Body& body) {
  const tir::Program& program = call.program();
  if (program[first].blocks.size() == 1) {
    call.record_in(call.new_block(first), per_thread(call, first), body);
    return;
  }
  const int block = program[first].blocks[1];
  call.record_in(block, per_thread(call, first),
                 [&] { in_else(call, program.blocks[block].ops.back(), body); });
}

/// Takes out the ops after a chain of conditions, which can only be those of an `else_if`'s condition.
std::vector<Id> ops_after(const Call& call, Id chain) {
  std::vector<Id>& ops = call.program().blocks[call.recorder().open.back()].ops;
  const auto place = std::ranges::find(ops, chain);
  const auto has_effect = [&](Id id) { return tir::has_effect(call.program()[id].kind); };
  if (place == ops.end() || std::any_of(place + 1, ops.end(), has_effect)) {
    call.fail("it must follow its if_ directly.");
  }
  std::vector<Id> taken(place + 1, ops.end());
  ops.erase(place + 1, ops.end());
  return taken;
}

/// Keeps track of where the outermost loop began, since a return also affects what stands before it there.
void record_repeated(const Call& call, const Body& body) {
  detail::Recorder& recorder = call.recorder();
  const int before = recorder.collectives_before_loop;
  if (before < 0) recorder.collectives_before_loop = recorder.collectives;
  body();
  recorder.collectives_before_loop = before;
}

void record_loop(Call& call, std::vector<Id> bounds, int stages, const std::function<void(Id)>& body) {
  const Id loop = call.add({.kind = Kind::loop, .operands = std::move(bounds), .attribute = stages});
  const int block = call.new_block(loop);
  const Id counter = call.add_parameter(block, call.type(loop), "");
  record_repeated(call, [&] { call.record_in(block, per_thread(call, loop), [&] { body(counter); }); });
}

}  // namespace

ElseChain KernelWriter::if_(const Operand& condition, const Body& body) {
  Call call("if_", recorder(condition.where), condition.where);
  return ElseChain(call.handle(record_if(call, condition, body)));
}

ElseChain ElseChain::else_if(const Operand& condition, const Body& body) && {
  Call call("else_if", handle_, condition.where);
  const std::vector<Id> test = ops_after(call, handle_.id);
  in_else(call, handle_.id, [&] {
    const int block = call.recorder().open.back();
    for (const Id id : test) call.program()[id].block = block;
    call.program().blocks[block].ops = test;
    record_if(call, condition, body);
  });
  return std::move(*this);
}

void ElseChain::else_(const Body& body, Where where) && {
  Call call("else_", handle_, where);
  if (!ops_after(call, handle_.id).empty()) call.fail("it must follow its if_ directly.");
  in_else(call, handle_.id, body);
  handle_ = {};
}

void KernelWriter::loop(const Operand& extent, int size, const std::function<void(Span)>& body) {
  loop(extent, size, {}, body);
}

void KernelWriter::loop(const Operand& extent, int size, const LoopOptions& options,
                        const std::function<void(Span)>& body) {
  Call call("loop", recorder(extent.where), extent.where);
  if (options.stages < 0) call.fail("the number of stages cannot be {}.", options.stages);
  const Id limit = call.position(extent, "extent");
  const Id begin = call.position(options.begin, "beginning");
  const Id end = options.stop ? call.map(Opcode::min, {limit, call.position(*options.stop, "stop")}) : limit;
  record_loop(call, {begin, end, call.constant(idx, detail::span_size(call, size))}, options.stages,
              [&](Id counter) { body(detail::stepped_span(call, counter, begin, size, limit)); });
}

void KernelWriter::for_(const Operand& begin, const Operand& end, const std::function<void(Tile)>& body) {
  for_(begin, end, 1, body);
}

void KernelWriter::for_(const Operand& begin, const Operand& end, const Operand& step,
                        const std::function<void(Tile)>& body) {
  Call call("for_", recorder(begin.where), begin.where);
  const Id first = call.position(begin, "beginning");
  Id last = call.position(end, "end");
  Id stride = call.position(step, "step");
  const std::optional<std::int64_t> known = tir::constant_value(call.program(), stride);
  if (known == 0) call.fail("the step is 0.");
  if (known && *known < 0) {
    record_loop(
        call, {call.constant(idx, 0), call.map(Opcode::sub, {first, last}), call.map(Opcode::neg, {stride})},
        0, [&](Id taken) { body(call.tile(call.map(Opcode::sub, {first, taken}))); });
    return;
  }
  if (!known) {
    last = call.map(Opcode::select, {call.map(Opcode::gt, {stride, call.constant(idx, 0)}), last, first});
    stride = call.map(Opcode::max, {stride, call.constant(idx, 1)});
  }
  record_loop(call, {first, last, stride}, 0, [&](Id counter) { body(call.tile(counter)); });
}

void KernelWriter::while_(const std::function<Tile()>& condition, const Body& body, Where where) {
  Call call("while_", recorder(where), where);
  const Id loop = call.add({.kind = Kind::while_});
  const int test = call.new_block(loop);
  record_repeated(call, [&] {
    const int collectives = call.recorder().collectives;
    Id holds = tir::none;
    call.record_in(test, false, [&] {
      holds = truth(call, Operand(condition(), where));
      if (per_thread(call, holds) && call.recorder().collectives != collectives) {
        call.fail("the condition differs between threads, so it cannot use work by the whole group.");
      }
    });
    call.program().blocks[test].yields = {holds};
    call.program()[loop].type.scope = call.type(holds).scope;
    call.record_in(call.new_block(loop), per_thread(call, holds), body);
  });
}

void KernelWriter::return_(Where where) {
  Call call("return_", recorder(where), where);
  detail::Recorder& state = call.recorder();
  if (state.divergence > 0) {
    if (state.collectives_before_loop >= 0 && state.collectives != state.collectives_before_loop) {
      call.fail("only some threads would return, and the loop around this needs the whole group.");
    }
    state.partly_returned = true;
  }
  call.add({.kind = Kind::return_});
}

void KernelWriter::barrier(Where where) {
  Call call("barrier", recorder(where), where);
  call.need_whole_group();
  call.add({.kind = Kind::barrier});
}

}  // namespace ckw
