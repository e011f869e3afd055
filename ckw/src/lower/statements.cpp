// Lowers the ops of a block in order: control flow here, and each nest by its kind.
#include "lower/epilogue.h"
#include "lower/gpu/gpu.h"
#include "lower/prefetch.h"
#include "lower/streaming.h"

namespace ckw::lower {
namespace {

/// Fills a new piece with the op's own value.
void keep(Lowering& l, Id id) {
  const Nest nest = nest_of(l, id);
  const Piece piece = l.slots[id].piece = declare_piece(l, name_of(l, id), nest.type, nest.layout);
  copy(
      l, nest, l.plan[id].read_axis,
      [&](const Point& position) {
        prefetch(l, id, position);
        return compute(l, id, position);
      },
      [&](const Point& position, Expr value) { write_piece(l, piece, position.registers, value); });
}

void lower_var(Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  if (op.type.single()) {
    l.slots[id].piece.variable = l.b.variable(op.name, scalar(l, op.operands[0]));
  } else if (const auto* initial = std::get_if<Number>(&l.program[op.operands[0]].attribute);
             initial != nullptr && initial->to_bits(op.type.dtype) == 0 && op.type.bounded() &&
             !l.plan.rolled) {
    // Such a piece is declared full of zeros.
    l.slots[id].piece = declare_piece(l, op.name, op.type, l.plan[id].layout);
  } else {
    keep(l, id);
  }
}

void lower_pad(Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  Nest nest = nest_of(l, id);
  const Piece piece = l.slots[id].piece = declare_piece(l, name_of(l, id), nest.type, nest.layout);
  Nest source = nest;
  source.type.bounds = l.program[op.operands[0]].type.bounds;
  for_each_at_edge(l, source, [&](const Point& position) {
    write_piece(l, piece, position.registers, scalar(l, op.operands[1]));
  });
  for_each(l, source, [&](const Point& position) {
    write_piece(l, piece, position.registers, compute(l, id, position));
  });
}

/// The piece of the group tile is the thread tile, element for element.
void lower_assemble(Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  const tir::Type& own = l.program[op.operands[0]].type;
  const Piece piece = l.slots[id].piece = declare_piece(l, name_of(l, id), op.type, l.plan[id].layout);
  for_each(l, {.type = own, .layout = whole_in_registers(own)}, [&](const Point& position) {
    write_piece(l, piece, position.registers, evaluate(l, op.operands[0], position));
  });
}

void assign_part(Lowering& l, Id id, const Piece& piece) {
  const tir::Op& op = l.program[id];
  const tir::Type& whole = l.program[op.operands[1]].type;
  Expr fits = l.b.constant(boolean, true);
  PerAxis<Expr> start{};
  for (int axis = 0; axis < whole.rank; ++axis) {
    start[axis] = scalar(l, op.operands[2 + axis]);
    fits = fits & (start[axis] >= 0) & (start[axis] <= whole.shape[axis] - op.type.shape[axis]);
  }
  l.b.if_(fits, [&] {
    for_each(l, nest_of(l, id), [&](const Point& position) {
      PerAxis<Expr> target{};
      for (int axis = 0; axis < whole.rank; ++axis) target[axis] = start[axis] + position.registers[axis];
      write_piece(l, piece, target, evaluate_operand(l, id, 0, position));
    });
  });
}

void lower_assign(Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  const Id variable = op.operands[1];
  if (l.plan[op.operands[0]].partner == variable) return;
  const Piece piece = l.slots[variable].piece;
  if (op.operands.size() > 2) {
    assign_part(l, id, piece);
    return;
  }
  for_each(l, nest_of(l, id), [&](const Point& position) {
    write_piece(l, piece, position.registers, evaluate_operand(l, id, 0, position));
  });
}

void lower_store(Lowering& l, Id id) {
  if (const Id dot = fused_dot(l, id); dot != none) {
    lower_dot(l, dot);
    return;
  }
  if (store_wide(l, id) || store_streaming(l, id)) return;
  const int slot = l.program.tensor_of(l.program[id]).parameter.spec.rank() + 1;
  copy(
      l, nest_of(l, id), l.plan[id].read_axis,
      [&](const Point& position) {
        prefetch_for_transposition(l, id, position);
        return evaluate_operand(l, id, slot, position);
      },
      [&](const Point& position, Expr value) { store(l, id, position, value); });
}

void lower_print(Lowering& l, Id id) {
  const auto& text = l.program[id].get<tir::Text>();
  for_each(l, nest_of(l, id), [&](const Point& position) {
    kir::RawText line{.pieces = text.pieces};
    for (const int slot : text.slots)
      line.operands.push_back({.expr = evaluate_operand(l, id, slot, position)});
    l.b.print(line);
  });
}

void lower_raw(Lowering& l, const tir::Op& op) {
  const auto& text = op.get<tir::Text>();
  kir::RawText code{.pieces = text.pieces};
  for (const int slot : text.slots) {
    const Id operand = op.operands[slot];
    const Piece& piece = l.slots[operand].piece;
    if (piece.array) {
      code.operands.push_back({.buffer = piece.array});
    } else if (l.program[operand].kind == Kind::var) {
      code.operands.push_back({.variable = piece.variable});
    } else {
      code.operands.push_back({.expr = scalar(l, operand)});
    }
  }
  l.b.raw(code);
}

void lower_loop(Lowering& l, Id id) {
  if (lower_pipelined_loop(l, id)) return;
  const auto loop = [&] {
    lower_counted_loop(l, id, [&](Expr) { lower_block(l, l.program[id].blocks[0]); });
  };
  if (const Id dot = overlapped_dot(l, id); dot != none) {
    overlap_wgmmas(l, dot, loop);
  } else {
    loop();
  }
}

void lower_while(Lowering& l, const tir::Op& op) {
  ++l.loop_depth;
  const auto test = [&] {
    lower_block(l, op.blocks[0]);
    return scalar(l, l.program.blocks[op.blocks[0]].yields[0]);
  };
  l.shared.repeat_while(test, [&] { lower_block(l, op.blocks[1]); });
  --l.loop_depth;
}

void lower_sample(Lowering& l, const tir::Op& op) {
  const int tensor = op.get<int>();
  l.arguments.open_sample(tensor, scalar(l, op.operands[0]));
  // A block may be lowered more than once, each time with another row.
  for (Id id = 0; id < std::ssize(l.program.ops); ++id) {
    const auto* component = std::get_if<tir::Component>(&l.program[id].attribute);
    if (component != nullptr && component->tensor == tensor) l.slots[id].scalar = {};
  }
}

bool runs_in_all_threads(const tir::Program& program, Id id) {
  for (Id outer = program.parent(id); outer != none; outer = program.parent(outer)) {
    if (program[outer].type.scope == Scope::thread) return false;
  }
  return true;
}

void lower_value(Lowering& l, Id id) {
  const OpPlan& planned = l.plan[id];
  if (planned.home == Home::scalar) {
    // The grid's extents have been computed already.
    if (!l.slots[id].scalar) l.slots[id].scalar = compute(l, id, {.visit = ++l.visits});
  } else if (planned.home == Home::registers && planned.partner == none) {
    keep(l, id);
  }
}

}  // namespace

void lower_if(Lowering& l, const tir::Op& op, const std::function<void(int)>& body) {
  const Expr condition = scalar(l, op.operands[0]);
  const auto branch_body = [&](std::size_t branch) -> kir::Builder::Body {
    if (branch == op.blocks.size()) return {};
    return [&, branch] { body(op.blocks[branch]); };
  };
  l.shared.branch(condition, branch_body(0), branch_body(1));
}

void lower_counted_loop(Lowering& l, Id loop, const std::function<void(Expr)>& body) {
  const tir::Op& op = l.program[loop];
  const Id counter = l.program.blocks[op.blocks[0]].parameters[0];
  const Expr begin = scalar(l, op.operands[0]);
  const Expr end = scalar(l, op.operands[1]);
  const Expr step = scalar(l, op.operands[2]);
  ++l.loop_depth;
  l.shared.loop(name_of(l, counter), begin, end, step, [&](Expr value) {
    l.slots[counter].scalar = value;
    body(value);
  });
  --l.loop_depth;
}

void lower_op(Lowering& l, Id id) {
  const tir::Op& op = l.program[id];
  l.now = l.plan[id].time;
  if (fused_store(l, id) != none) return;
  if (op.kind != Kind::stage) announce(l, id);
  switch (op.kind) {
    case Kind::pad: lower_pad(l, id); break;
    case Kind::reduce: lower_reduce(l, id); break;
    case Kind::result: l.slots[id].piece = l.slots[op.operands[0]].results[op.get<int>()]; break;
    case Kind::scan: lower_scan(l, id); break;
    case Kind::dot: lower_dot(l, id); break;
    case Kind::assemble: lower_assemble(l, id); break;
    case Kind::shuffle: lower_shuffle(l, id); break;
    case Kind::stage: lower_stage(l, id); break;
    case Kind::store: lower_store(l, id); break;
    case Kind::atomic: lower_atomic(l, id); break;
    case Kind::var: lower_var(l, id); break;
    case Kind::assign: lower_assign(l, id); break;
    case Kind::loop: lower_loop(l, id); break;
    case Kind::while_: lower_while(l, op); break;
    case Kind::if_: lower_if(l, op, [&](int block) { lower_block(l, block); }); break;
    case Kind::return_:
      l.shared.leave(runs_in_all_threads(l.program, id));
      l.may_have_returned = true;
      break;
    case Kind::barrier: l.shared.barrier(); break;
    case Kind::sample: lower_sample(l, op); break;
    case Kind::comment: l.b.comment(op.get<tir::Text>().pieces[0]); break;
    case Kind::print: lower_print(l, id); break;
    case Kind::raw: lower_raw(l, op); break;
    default: lower_value(l, id);
  }
  release_after(l, id);
}

void lower_block(Lowering& l, int block) {
  for (const Id id : l.program.blocks[block].ops) lower_op(l, id);
}

}  // namespace ckw::lower
