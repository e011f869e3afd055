// Loads, stores and atomics.
#include <algorithm>

#include "print/module_printer.h"

namespace ckw::printing {

using kir::Guard;
using kir::Kind;

Binding ModulePrinter::address(int storage, const Node& index, Binding needed) {
  const std::size_t start = out_.size();
  out_ << m_.text(m_.storage[storage].name);
  if (index.kind == Kind::constant && index.value == 0) return Binding::primary;
  out_ << " + ";
  // A sum is added a term at a time, which shows the compiler a constant offset. A difference keeps its
  // parentheses, lest the pointer leave its array on the way.
  expression(index, index.is(Opcode::add) ? Binding::additive : Binding::multiplicative);
  if (needed > Binding::additive) parenthesize(start);
  return Binding::additive;
}

Binding ModulePrinter::element(const Node& access, const Node& index) {
  const kir::Storage& storage = m_.storage[access.ref];
  if (access.lanes == 1) {
    out_ << m_.text(storage.name) << '[';
    expression(index);
    out_ << ']';
    return Binding::primary;
  }
  if (!by_pointer(access)) {
    widest_vector_ = std::max(widest_vector_, size_of(concrete(access.dtype)) * access.lanes);
    out_ << "vload" << int{access.lanes} << "(0, ";
    address(access.ref, index, Binding::any);
    out_ << ')';
    return Binding::primary;
  }
  out_ << "*(" << dialect_.space(storage.space) << (storage.writable ? "" : "const ");
  accessed_type(access);
  out_ << "*)";
  address(access.ref, index, Binding::unary);
  return Binding::unary;
}

Binding ModulePrinter::load(const Node& node) {
  if (node.operand_count == 0) {
    out_ << m_.text(m_.storage[node.ref].name);
    return Binding::primary;
  }
  if (node.guard == Guard::none) return element(node, operand(node, 0));
  if (node.guard == Guard::count) {
    use_partial_access(node);
    out_ << '(';
    address(node.ref, operand(node, 0), Binding::any);
    out_ << ", ";
    arguments(node, 1);
    return Binding::primary;
  }
  const bool promoted = node.lanes == 1 && size_of(node.dtype) < 4;
  if (promoted) out_ << '(' << dialect_.type(node.dtype) << ")(";
  expression(operand(node, 1), Binding::logical_or);
  out_ << " ? ";
  element(node, operand(node, 0));
  out_ << " : ";
  expression(operand(node, 2), Binding::logical_or);
  if (promoted) out_ << ')';
  return promoted ? Binding::unary : Binding::conditional;
}

bool ModulePrinter::update_in_place(const Node& store) {
  const Node& value = operand(store, 0);
  if (value.named || value.kind != Kind::op || value.opcode > Opcode::mul || size_of(value.dtype) < 4)
    return false;
  const Node& old = operand(value, 0);
  if (old.named || old.kind != Kind::load || old.ref != store.ref || old.guard != Guard::none) return false;
  if (old.operand_count > 0 && m_.operand(old, 0) != m_.operand(store, 1)) return false;
  out_ << ' ' << op_info(value.opcode).name << "= ";
  beside(operand(value, 1), old, i32, Binding::any);
  return true;
}

void ModulePrinter::store(const Node& node) {
  const Node& value = operand(node, 0);
  if (node.guard == Guard::count) {
    use_partial_access(node);
    out_ << '(';
    address(node.ref, operand(node, 1), Binding::any);
    out_ << ", ";
    expression(operand(node, 2));
    out_ << ", ";
    expression(value);
    out_ << ')';
    return;
  }
  if (node.operand_count == 1) {
    out_ << m_.text(m_.storage[node.ref].name);
  } else if (node.lanes == 1 || by_pointer(node)) {
    element(node, operand(node, 1));
  } else {
    widest_vector_ = std::max(widest_vector_, size_of(concrete(node.dtype)) * node.lanes);
    out_ << "vstore" << int{node.lanes} << '(';
    expression(value);
    out_ << ", 0, ";
    address(node.ref, operand(node, 1), Binding::any);
    out_ << ')';
    return;
  }
  if (update_in_place(node)) return;
  out_ << " = ";
  beside(value, value, i32, Binding::any);
}

Binding ModulePrinter::atomic(const Node& node) {
  const auto kind = static_cast<kir::Atomic>(node.value);
  const kir::Storage& storage = m_.storage[node.ref];
  if (size_of(node.dtype) == 8) {
    long_atomics_ = true;
    if (!is_float(node.dtype) && kind >= kir::Atomic::min && kind <= kir::Atomic::bit_xor)
      extended_long_atomics_ = true;
  }
  if (is_float(node.dtype) && (!cuda_ || kind != kir::Atomic::add)) {
    use_float_atomic(node);
  } else {
    out_ << dialect_.atomic(kind, node.dtype);
  }
  out_ << '(';
  if (node.dtype != storage.dtype) {
    out_ << '(';
    pointer_type(storage, node.type());
    out_ << ')';
  }
  address(node.ref, operand(node, 0), node.dtype != storage.dtype ? Binding::unary : Binding::any);
  out_ << ", ";
  arguments(node, 1);
  return Binding::primary;
}

}  // namespace ckw::printing
