// Interprets the ops on tiles.
#include <algorithm>
#include <stdexcept>
#include <utility>

#include "fuzz/machine.h"
#include "fuzz/totals.h"

namespace ckw::fuzz {

Element Machine::element_of(const tir::Op& op, const Index& at) {
  const auto operand = [&](int place) { return broadcast(op.operands[place], op.type, at); };
  const auto operand_type = [&] { return program_[op.operands.back()].type.dtype; };
  switch (op.kind) {
    case Kind::span: {
      const std::int64_t left = scalar(op.operands[1]) - scalar(op.operands[0]);
      return Element::whole(std::clamp<std::int64_t>(left, 0, op.get<tir::SpanInfo>().size), idx);
    }
    case Kind::index: return Element::whole(scalar(op.operands[0]) + at[0], idx);
    case Kind::table: {
      int flat = 0;
      for (int axis = 0; axis < op.type.rank; ++axis) flat = (flat * op.type.shape[axis]) + at[axis];
      return Element::of(op.get<std::vector<Number>>()[flat], op.type.dtype);
    }
    case Kind::map: {
      std::array<Element, 3> operands;
      for (int place = 0; place < std::ssize(op.operands); ++place) operands[place] = operand(place);
      return apply(op.get<Opcode>(), operand_type(), std::span(operands).first(op.operands.size()));
    }
    case Kind::cast: return convert(operand(0), operand_type(), op.type.dtype, op.get<CastOptions>());
    case Kind::bit_cast: return reinterpret(operand(0), operand_type(), op.type.dtype);
    case Kind::broadcast:
    case Kind::read:
    case Kind::var: return operand(0);
    case Kind::axes:
    case Kind::slice:
    case Kind::pad: return rearranged(op, at);
    case Kind::local:
    case Kind::assemble:
    case Kind::shuffle: return from_other_thread(op, at);
    case Kind::dot: return product(op, at);
    case Kind::load: return load(op, at);
    default: throw std::logic_error("the interpreter has no batches, printing or raw code");
  }
}

Element Machine::rearranged(const tir::Op& op, Index at) {
  const Id source = op.operands[0];
  if (op.kind == Kind::pad)
    return slot(source, at).state == Element::State::missing ? get(op.operands[1]) : get(source, at);
  if (op.kind == Kind::slice) {
    const int axis = op.get<int>();
    const auto wanted = static_cast<int>(scalar(op.operands[1])) + at[axis];
    at[axis] = std::clamp(wanted, 0, program_[source].type.shape[axis] - 1);
    return get(source, at);
  }
  Index own{};
  for (int axis = 0; axis < op.type.rank; ++axis) {
    if (const int from = op.get<Index>()[axis]; from >= 0) own[from] = at[axis];
  }
  return get(source, own);
}

Element Machine::from_other_thread(const tir::Op& op, Index at) {
  int holder = 0;
  if (op.kind == Kind::shuffle) {
    const int width = op.get<int>();
    holder = (thread_ / width * width) + static_cast<int>(((scalar(op.operands[1]) % width) + width) % width);
  } else {
    const auto& [threads, runs] = op.get<Distribution>();
    for (int axis = op.type.rank - 1, stride = 1; axis >= 0; stride *= threads[axis--]) {
      const int run = at[axis] / runs[axis];
      const int within = at[axis] % runs[axis];
      if (op.kind == Kind::local) {
        at[axis] = (((run * threads[axis]) + (thread_ / stride % threads[axis])) * runs[axis]) + within;
      } else {
        holder += run % threads[axis] * stride;
        at[axis] = (run / threads[axis] * runs[axis]) + within;
      }
    }
  }
  const int self = std::exchange(thread_, holder);
  const Element element = get(op.operands[0], at);
  thread_ = self;
  return element;
}

Element Machine::product(const tir::Op& dot, const Index& at) {
  const DType type = dot.type.dtype;
  const auto factor = [&](int side, const Index& place) {
    const Element x = convert(get(dot.operands[side], place), program_[dot.operands[side]].type.dtype, type);
    const bool may_round =
        dot.get<DotOptions>().allow_tf32 && type == f32 && !x.allows(convert(x, f32, bf16));
    return may_round ? Element::unknown() : x;
  };
  const Id bound = dot.operands[3];
  const std::int64_t depth = bound == none ? program_[dot.operands[0]].type.shape[1] : scalar(bound);
  Element total = broadcast(dot.operands[2], dot.type, at);
  FloatSum sum(type);
  sum.add(total);
  for (int k = 0; k < depth; ++k) {
    const std::array factors{factor(0, {at[0], k}), factor(1, {k, at[1]})};
    if (is_float(type)) {
      sum.add(factors[0], factors[1]);
    } else {
      total = apply(Opcode::add, type, std::array{total, apply(Opcode::mul, type, factors)});
    }
  }
  return is_float(type) ? sum.total() : total;
}

Machine::Elements Machine::combine(const tir::Op& op, const Elements& left, const Elements& right) {
  const tir::Block& combiner = program_.blocks[op.blocks[0]];
  for (std::size_t i = 0; i < left.size(); ++i) {
    held(combiner.parameters[i]) = {left[i]};
    held(combiner.parameters[left.size() + i]) = {right[i]};
  }
  for (const Id id : combiner.ops) held(id) = {element_of(program_[id], {})};
  Elements results;
  for (const Id id : combiner.yields) results.push_back(get(id));
  return results;
}

/// The totals of the first 1, 2, ... elements of the line through `at`. A reduce has its identities first.
std::vector<Machine::Elements> Machine::prefixes(const tir::Op& op, Index at) {
  const int axis = op.get<int>();
  const tir::Block& combiner = program_.blocks[op.blocks[0]];
  const std::span<const Id> operands = op.operands;
  const std::size_t tiles = combiner.yields.size();
  const auto values = [&](std::span<const Id> ids) {
    Elements elements;
    for (const Id id : ids) elements.push_back(get(id, at));
    return elements;
  };
  const auto is_float_op = [&](Opcode opcode) {
    const auto* own = std::get_if<Opcode>(&program_[combiner.yields[0]].attribute);
    return tiles == 1 && is_float(op.type.dtype) && own != nullptr && *own == opcode;
  };

  std::vector<Elements> totals;
  if (op.kind == Kind::reduce) totals.push_back(values(operands.subspan(tiles)));
  FloatSum sum(op.type.dtype);
  FloatProduct product(op.type.dtype);
  const int count = counts(program_[operands[0]].type)[axis];
  for (at[axis] = 0; at[axis] < count; ++at[axis]) {
    const Elements next = values(operands.first(tiles));
    if (is_float_op(Opcode::add)) {
      sum.add(next[0]);
      totals.push_back({sum.total()});
    } else if (is_float_op(Opcode::mul)) {
      product.multiply(next[0]);
      totals.push_back({product.total()});
    } else {
      totals.push_back(totals.empty() ? next : combine(op, totals.back(), next));
    }
  }
  return totals;
}

void Machine::reduce(Id id) {
  const tir::Op& op = program_[id];
  for (const Id result : results_[id]) held(result).assign(op.type.elements(), {});
  define(id, [&](const Index& at) {
    const Elements total = prefixes(op, at).back();
    for (const Id result : results_[id]) slot(result, at) = total[program_[result].get<int>()];
    return total[0];
  });
}

void Machine::scan(Id id) {
  const tir::Op& op = program_[id];
  const int axis = op.get<int>();
  held(id).assign(op.type.elements(), {});
  Index lines = counts(op.type);
  lines[axis] = 1;
  for_each(lines, [&](Index at) {
    for (const Elements& total : prefixes(op, at)) {
      slot(id, at) = total[0];
      ++at[axis];
    }
  });
}

void Machine::assign(const tir::Op& op) {
  const Id variable = op.operands[1];
  Index start{};
  for (int axis = 0; axis + 2 < std::ssize(op.operands); ++axis) {
    start[axis] = static_cast<int>(scalar(op.operands[axis + 2]));
    if (start[axis] < 0 || start[axis] + op.type.shape[axis] > program_[variable].type.shape[axis]) return;
  }
  const Index existing = counts(program_[variable].type);
  for_each(counts(op.type), [&](const Index& at) {
    Index target{};
    std::ranges::transform(start, at, target.begin(), std::plus());
    if (std::ranges::equal(target, existing, std::less()))
      slot(variable, target) = broadcast(op.operands[0], op.type, at);
  });
}

}  // namespace ckw::fuzz
