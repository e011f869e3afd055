// Interprets loads, stores and atomics.
#include <map>
#include <stdexcept>

#include "fuzz/machine.h"

namespace ckw::fuzz {
namespace {

Element updated(Atomic kind, DType type, const Element& old, const Element& value) {
  constexpr std::array opcodes{Opcode::add,     Opcode::min,    Opcode::max,
                               Opcode::bit_and, Opcode::bit_or, Opcode::bit_xor};
  if (kind == Atomic::exchange) return value;
  return apply(opcodes[static_cast<int>(kind)], type, std::array{old, value});
}

}  // namespace

Memory* Machine::memory(int declaration) {
  const tir::Declaration& declared = program_.declarations[declaration];
  if (!declared.shared()) {
    Tensors& passed = parameters_[declared.position];
    const std::int64_t number = declared.indirect      ? samples_.at(declaration)
                                : declared.is_sample() ? origins_[0]
                                                       : 0;
    return number >= 0 && number < std::ssize(passed) ? &passed[number] : nullptr;
  }
  if (!shared_.contains(declaration)) {
    std::vector<std::int64_t> dims;
    std::int64_t size = 1;
    for (const Extent& dim : declared.parameter.spec.dims) size *= dims.emplace_back(dim.value.value());
    shared_.emplace(declaration, Memory(dims, Elements(size)));
  }
  return &shared_.at(declaration);
}

Machine::Place Machine::locate(const tir::Op& op, const Index& at) {
  const auto& access = op.get<tir::Access>();
  if (memory(access.tensor) == nullptr) return {};
  const tir::AccessOperands operands(program_, op);
  if (operands.mask != none) {
    const Element& mask = broadcast(operands.mask, op.type, at);
    if (!mask.known() || mask.integer == 0) return {.known = mask.known()};
  }
  Elements coordinates;
  coordinates.reserve(operands.coordinates.size());
  for (const Id id : operands.coordinates) {
    if (!coordinates.emplace_back(broadcast(id, op.type, at)).known()) return {.known = false};
  }
  return {.flat = memory(access.tensor)->find(coordinates, access.border)};
}

Element Machine::load(const tir::Op& op, const Index& at) {
  const Place place = locate(op, at);
  if (!place.known) return Element::unknown();
  if (!place.flat) return broadcast(tir::AccessOperands(program_, op).value, op.type, at);
  const Element& element = (*memory(op.get<tir::Access>().tensor))[*place.flat];
  if (element.state == Element::State::missing)
    throw std::logic_error("shared memory is read before it is set");
  return element;
}

void Machine::store(const tir::Op& op) {
  Memory* const tensor = memory(op.get<tir::Access>().tensor);
  const Id value = tir::AccessOperands(program_, op).value;
  bool known = true;
  for_each(counts(op.type), [&](const Index& at) {
    const Place place = locate(op, at);
    known = known && place.known;
    if (place.flat) tensor->write(*place.flat, broadcast(value, op.type, at), turn_);
  });
  if (!known) tensor->forget();
}

/// Old values are right only for a tensor that no other thread or group updates.
void Machine::atomic(Id id) {
  const tir::Op& op = program_[id];
  const auto& access = op.get<tir::Access>();
  const tir::AccessOperands operands(program_, op);
  const DType type = op.type.dtype;
  Memory* const tensor = memory(access.tensor);
  const bool commutes =
      access.atomic != Atomic::exchange && (access.atomic != Atomic::add || !is_float(type));

  bool known = true;
  std::map<std::int64_t, int> updates;
  for_each(counts(op.type), [&](const Index& at) {
    const Place place = locate(op, at);
    known = known && place.known;
    if (place.flat) ++updates[*place.flat];
  });
  if (!known) tensor->forget();
  define(id, [&](const Index& at) {
    const std::optional<std::int64_t> flat = locate(op, at).flat;
    if (!flat || !known) return Element::unknown();
    const Element old = (*tensor)[*flat];
    Element next = updated(access.atomic, type, old, broadcast(operands.value, op.type, at));
    if (operands.expected != none) {
      const Element same =
          apply(Opcode::eq, type, std::array{old, broadcast(operands.expected, op.type, at)});
      next = apply(Opcode::select, type, std::array{same, next, old});
    }
    const bool alone = updates[*flat] == 1;
    tensor->update(*flat, alone || commutes ? next : Element::unknown(), turn_);
    return alone ? old : Element::unknown();
  });
}

}  // namespace ckw::fuzz
