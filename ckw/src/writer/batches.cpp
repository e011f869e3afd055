// Records the samples of ragged batches.
#include <algorithm>

#include "writer/call.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;

bool is_grid_sample(const tir::Program& program, Id number) {
  return program[number].kind == Kind::grid_origin && program.grid[program[number].get<int>()].samples;
}

/// An earlier declaration of this sample that can still be used; else -1.
int find_sample(const Call& call, int batch, Id number) {
  const tir::Program& program = call.program();
  const auto found = std::ranges::find_if(program.declarations, [&](const tir::Declaration& other) {
    if (other.batch != batch) return false;
    if (!other.indirect) return other.number == number;
    const tir::Op& read = program[other.number];
    return read.operands[0] == number && std::ranges::count(call.recorder().open, read.block) > 0;
  });
  return found == program.declarations.end() ? -1 : static_cast<int>(found - program.declarations.begin());
}

}  // namespace

Tile Batch::count(Where where) const {
  Call call("count", handle_, where);
  return call.tile(call.add({.kind = Kind::argument, .attribute = handle_.id}));
}

Tensor Batch::operator[](const Operand& sample) const {
  Call call("sample", handle_, sample.where);
  tir::Program& program = call.program();
  const Id number = call.position(sample, "number of a sample");
  if (call.type(number).scope == Scope::thread) {
    call.fail(
        "the number differs between threads. Take it from grid_samples, or from a loop of the whole group.");
  }
  if (const int known = find_sample(call, handle_.id, number); known >= 0) return Tensor(call.handle(known));

  const auto tensor = static_cast<int>(program.declarations.size());
  tir::Declaration declaration = program.declarations[handle_.id];
  declaration.parameter.batch = false;
  declaration.batch = handle_.id;
  declaration.indirect = !is_grid_sample(program, number);
  declaration.number = declaration.indirect
                           ? call.add({.kind = Kind::sample, .operands = {number}, .attribute = tensor})
                           : number;
  program.declarations.push_back(std::move(declaration));
  return Tensor(call.handle(tensor));
}

Tile KernelWriter::grid_samples(const Batch& batch, Where where) {
  Call call("grid_samples", recorder(where), where);
  call.check_writer(batch.handle());
  tir::Program& program = call.program();
  if (!program.grid.empty() || call.recorder().open.size() > 1) {
    call.fail("it must be the first axis of the grid, outside any loop or condition.");
  }
  program.grid.push_back({.extent = batch.count(where).handle().id, .samples = true});
  if (program.options.scope == Scope::thread) call.recorder().partly_returned = true;
  return call.tile(call.add({.kind = Kind::grid_origin, .attribute = 0, .name = "sample"}));
}

}  // namespace ckw
