// Expressions, with the fewest parentheses and casts that keep their meaning.
#include <algorithm>
#include <bit>

#include "ir/graph.h"
#include "print/module_printer.h"

namespace ckw::printing {
namespace {

using kir::Kind;

Binding tighter(Binding binding) { return static_cast<Binding>(static_cast<int>(binding) + 1); }

/// Whether C computes with it as an int.
bool is_promoted(DType dtype) { return dtype != boolean && size_of(dtype) < 4; }

std::string_view cuda_bit_function(Opcode opcode, DType dtype) {
  const bool wide = size_of(dtype) == 8;
  if (opcode == Opcode::popcount) return wide ? "__popcll" : "__popc";
  if (opcode == Opcode::clz) return wide ? "__clzll" : "__clz";
  if (is_signed(dtype)) return wide ? "__mul64hi" : "__mulhi";
  return wide ? "__umul64hi" : "__umulhi";
}

}  // namespace

void ModulePrinter::parenthesize(std::size_t start) {
  out_.insert(start, "(");
  out_ << ')';
}

void ModulePrinter::expression(const Node& node, Binding needed) {
  if (node.named) {
    out_ << m_.text(node.name);
    return;
  }
  const std::size_t start = out_.size();
  if (definition(node) < needed) parenthesize(start);
}

void ModulePrinter::argument(const Node& node, DType mask_type, Binding needed) {
  if (node.kind == Kind::constant && is_promoted(node.dtype)) {
    out_ << '(';
    type(node.type());
    out_ << ')';
  }
  if (node.dtype != boolean || node.lanes == 1 || cuda_ || concrete(node.mask_type) == concrete(mask_type)) {
    expression(node, needed);
  } else if (node.kind == Kind::splat && !node.named) {
    splat(node, mask_type);
  } else {
    out_ << "convert_";
    type(node.type(), mask_type);
    out_ << '(';
    expression(node);
    out_ << ')';
  }
}

void ModulePrinter::arguments(const Node& node, int first) {
  for (int i = first; i < node.operand_count; ++i) {
    if (i > first) out_ << ", ";
    argument(operand(node, i));
  }
  out_ << ')';
}

void ModulePrinter::negated(const Node& condition) {
  if (!condition.named && condition.is(Opcode::bit_not)) {
    expression(operand(condition, 0));
    return;
  }
  out_ << '!';
  expression(condition, Binding::unary);
}

void ModulePrinter::beside(const Node& node, const Node& other, DType mask_type, Binding needed) {
  if (node.lanes == 1) {
    expression(node, needed);
    return;
  }
  if (node.kind == Kind::splat && !node.named && other.kind != Kind::splat && size_of(node.dtype) >= 4) {
    expression(operand(node, 0), needed);
    return;
  }
  argument(node, mask_type, needed);
}

Binding ModulePrinter::infix(const Node& node, std::string_view symbol, Binding binding) {
  const Node& left = operand(node, 0);
  const Node& right = operand(node, 1);
  const bool shift = node.is(Opcode::shl) || node.is(Opcode::shr);
  Binding needed = tighter(binding);
  if (binding == Binding::bitwise) needed = Binding::unary;
  if (binding == Binding::logical_or) needed = Binding::comparison;
  const bool chains =
      binding >= Binding::additive || (binding != Binding::comparison && !shift && left.is(node.opcode));

  // The product of two promoted u16 may overflow an int.
  const bool as_unsigned = node.is(Opcode::mul) && node.type() == kir::Type{u16, 1};
  if (as_unsigned) out_ << '(' << dialect_.type(u32) << ')';
  if (as_unsigned) {
    expression(left, Binding::unary);
  } else {
    // OpenCL does not widen the left operand of a shift.
    beside(left, shift ? left : right, node.mask_type, chains ? binding : needed);
  }
  out_ << ' ' << symbol << ' ';
  beside(right, left, node.mask_type, needed);
  return binding;
}

Binding ModulePrinter::division(const Node& node) {
  const Facts& divisor = operand(node, 1).facts;
  // The compiler does not know what ckw knows of the sign, and would pay to round toward zero.
  const bool as_bits = is_signed(node.dtype) && size_of(node.dtype) >= 4 && operand(node, 0).facts.min >= 0 &&
                       divisor.modulus == 0 && divisor.min > 0 &&
                       std::has_single_bit(static_cast<std::uint64_t>(divisor.min));
  if (!as_bits) return infix(node, op_info(node.opcode).name, Binding::multiplicative);
  expression(operand(node, 0), Binding::unary);
  if (node.is(Opcode::div)) {
    out_ << " >> " << std::countr_zero(static_cast<std::uint64_t>(divisor.min));
  } else {
    out_ << " & " << divisor.min - 1;
  }
  return Binding::bitwise;
}

Binding ModulePrinter::selection(const Node& node) {
  argument(operand(node, 0), kir::mask_type_of(node.dtype), Binding::logical_or);
  out_ << " ? ";
  beside(operand(node, 1), operand(node, 2), i32, Binding::logical_or);
  out_ << " : ";
  const Node& otherwise = operand(node, 2);
  beside(otherwise, operand(node, 1), i32,
         otherwise.is(Opcode::select) ? Binding::conditional : Binding::logical_or);
  return Binding::conditional;
}

Binding ModulePrinter::builtin(const Node& node) {
  const OpInfo& info = op_info(node.opcode);
  const DType dtype = concrete(operand(node, 0).dtype);
  const bool intrinsic = cuda_ && info.domain == Domain::integers;
  // CUDA's counts are ints whatever they count.
  if (intrinsic && node.opcode != Opcode::mul_hi && dtype != i32) out_ << '(' << dialect_.type(dtype) << ')';
  if (is_float(dtype)) {
    out_ << info.function << (dtype == f32 && !info.gives_boolean ? dialect_.float_suffix : "");
  } else {
    out_ << (intrinsic ? cuda_bit_function(node.opcode, dtype) : info.name);
  }
  out_ << '(';
  arguments(node);
  return intrinsic ? Binding::unary : Binding::primary;
}

Binding ModulePrinter::bare_operation(const Node& node) {
  const std::string_view symbol = op_info(node.opcode).name;
  const bool logical = node.type() == kir::Type{boolean, 1};
  switch (node.opcode) {
    case Opcode::add:
    case Opcode::sub: return infix(node, symbol, Binding::additive);
    case Opcode::mul: return infix(node, symbol, Binding::multiplicative);
    case Opcode::div: return division(node);
    case Opcode::rem: return is_float(node.dtype) ? builtin(node) : division(node);
    case Opcode::shl:
    case Opcode::shr: return infix(node, symbol, Binding::bitwise);
    case Opcode::bit_and:
      return logical ? infix(node, "&&", Binding::logical_and) : infix(node, symbol, Binding::bitwise);
    case Opcode::bit_or:
      return logical ? infix(node, "||", Binding::logical_or) : infix(node, symbol, Binding::bitwise);
    case Opcode::bit_xor:
      return logical ? infix(node, "!=", Binding::comparison) : infix(node, symbol, Binding::bitwise);
    case Opcode::eq:
    case Opcode::ne:
    case Opcode::lt:
    case Opcode::le:
    case Opcode::gt:
    case Opcode::ge: return infix(node, symbol, Binding::comparison);
    case Opcode::neg:
    case Opcode::bit_not: {
      out_ << (logical ? "!" : symbol);
      const std::size_t start = out_.size();
      expression(operand(node, 0), Binding::unary);
      if (out_.view(start).front() == '-') parenthesize(start);
      return Binding::unary;
    }
    case Opcode::select: return selection(node);
    default: return builtin(node);
  }
}

Binding ModulePrinter::operation(const Node& node) {
  if (node.lanes > 1 || !is_promoted(node.dtype)) return bare_operation(node);
  out_ << '(' << dialect_.type(node.dtype) << ')';
  const std::size_t start = out_.size();
  if (bare_operation(node) < Binding::unary) parenthesize(start);
  return Binding::unary;
}

Binding ModulePrinter::conversion(const Node& node) {
  const Node& value = operand(node, 0);
  const DType from = concrete(value.dtype);
  const DType to = concrete(node.dtype);
  if (dialect_.type(from) == dialect_.type(to)) {
    if (!value.named) return definition(value);
    expression(value);
    return Binding::primary;
  }
  if (node.lanes == 1) {
    out_ << '(' << dialect_.type(to) << ')';
    expression(value, Binding::unary);
    return Binding::unary;
  }
  const bool same_bits =
      size_of(from) == size_of(to) && (node.kind == Kind::bit_cast || is_float(from) == is_float(to));
  out_ << (same_bits ? "as_" : "convert_");
  type(node.type());
  out_ << '(';
  arguments(node);
  return Binding::primary;
}

Binding ModulePrinter::reinterpretation(const Node& node) {
  // The 16-bit floats are integers already.
  if (size_of(node.dtype) == 2) return conversion(node);
  open_bit_cast(operand(node, 0).dtype, node.type());
  if (cuda_ && operand(node, 0).dtype == u64) out_ << "(long long)";
  expression(operand(node, 0), cuda_ && operand(node, 0).dtype == u64 ? Binding::unary : Binding::any);
  out_ << ')';
  return cuda_ && node.dtype == u64 ? Binding::unary : Binding::primary;
}

Binding ModulePrinter::splat(const Node& node, DType mask_type) {
  if (cuda_) return pack(node);
  out_ << '(';
  type(node.type(), mask_type);
  out_ << ")(";
  const Node& value = operand(node, 0);
  if (node.dtype != boolean) {
    expression(value);
  } else if (value.kind == Kind::constant) {
    out_ << -value.value;
  } else {
    expression(value, Binding::logical_or);
    out_ << " ? -1 : 0";
  }
  out_ << ')';
  return Binding::unary;
}

Binding ModulePrinter::ramp(const Node& node) {
  const Node& base = operand(node, 0);
  const Node& stride = operand(node, 1);
  const bool known_stride = stride.kind == Kind::constant;
  const bool known_base = base.kind == Kind::constant && (known_stride || base.value == 0);
  if (!known_base) {
    expression(base, Binding::additive);
    out_ << " + ";
  }
  if (!known_stride) {
    expression(stride, Binding::multiplicative);
    out_ << " * ";
  }
  out_ << '(';
  type(node.type());
  out_ << ")(";
  auto lane = static_cast<std::uint64_t>(known_base ? base.value : 0);
  for (int i = 0; i < node.lanes; ++i, lane += static_cast<std::uint64_t>(known_stride ? stride.value : 1)) {
    out_ << (i > 0 ? ", " : "") << static_cast<std::int64_t>(lane);
  }
  out_ << ')';
  if (!known_base) return Binding::additive;
  return known_stride ? Binding::unary : Binding::multiplicative;
}

bool ModulePrinter::swizzle(const Node& pack) {
  const auto source_of = [&](int id) {
    const Node& lane = m_.nodes[id];
    return lane.kind == Kind::extract && !lane.named ? m_.operand(lane, 0) : -1;
  };
  const int source = source_of(m_.operand(pack, 0));
  if (source < 0 || pack.dtype == boolean ||
      std::ranges::count(m_.operands(pack), source, source_of) < pack.lanes)
    return false;
  expression(m_.nodes[source], Binding::primary);
  out_ << ".s";
  for (const int lane : m_.operands(pack)) out_ << lane_digits[m_.nodes[lane].value];
  return true;
}

Binding ModulePrinter::pack(const Node& node) {
  // Lanes of two vectors are listed singly. LLVM finds the same shuffle, and Oclgrind crashes on joined
  // swizzles.
  if (!cuda_ && swizzle(node)) return Binding::primary;
  if (!cuda_) out_ << (node.dtype == boolean ? "-(" : "(");
  type(node.type());
  out_ << (cuda_ ? "{{" : ")(");
  const bool zeros = m_.is_literal(node) && operand(node, 0).value == 0;
  for (int i = 0; i < (zeros ? 0 : node.lanes); ++i) {
    if (i > 0) out_ << ", ";
    expression(operand(node, node.kind == Kind::splat ? 0 : i));
  }
  out_ << (cuda_ ? "}}" : ")");
  return cuda_ ? Binding::primary : Binding::unary;
}

Binding ModulePrinter::extract(const Node& node) {
  const Node& vector = operand(node, 0);
  expression(vector, Binding::primary);
  if (cuda_) {
    out_ << ".s[" << node.value << ']';
  } else if (node.lanes > 1 && 2 * node.lanes == vector.lanes && node.value % node.lanes == 0) {
    out_ << (node.value == 0 ? ".lo" : ".hi");
  } else {
    out_ << ".s" << lane_digits.substr(node.value, node.lanes);
  }
  if (cuda_ || node.type() != kir::Type{boolean, 1}) return Binding::primary;
  out_ << " != 0";
  return Binding::comparison;
}

Binding ModulePrinter::definition(const Node& node) {
  switch (node.kind) {
    case Kind::constant: return literal(node.dtype, node.value);
    case Kind::thread_id: out_ << dialect_.thread_id; break;
    case Kind::group_id: out_ << dialect_.group_id; break;
    case Kind::group_count: out_ << dialect_.group_count; break;
    case Kind::let: expression(operand(node, 0)); break;
    case Kind::op: return operation(node);
    case Kind::cast: return conversion(node);
    case Kind::bit_cast: return reinterpretation(node);
    case Kind::splat: return splat(node, node.mask_type);
    case Kind::ramp: return ramp(node);
    case Kind::pack: return pack(node);
    case Kind::extract: return extract(node);
    case Kind::load: return load(node);
    case Kind::atomic: return atomic(node);
    case Kind::address:
      if (node.operand_count > 0) return address(node.ref, operand(node, 0), Binding::any);
      out_ << m_.text(m_.storage[node.ref].name);
      break;
    case Kind::shuffle:
    case Kind::shuffle_xor:
      shuffles_ = true;
      out_ << (node.kind == Kind::shuffle ? dialect_.shuffle : dialect_.shuffle_xor);
      arguments(node);
      if (node.kind == Kind::shuffle && !cuda_) break;
      out_.truncate(out_.size() - 1);
      out_ << ", " << node.value << ')';
      break;
    default:
      if (node.kind == Kind::call_function) {
        use_function(node.ref);
      } else {
        use_helper(node.ref);
      }
      out_ << '(';
      arguments(node);
      break;
  }
  return Binding::primary;
}

}  // namespace ckw::printing
