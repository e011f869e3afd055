// Types and numbers.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "print/module_printer.h"

namespace ckw::printing {

void ModulePrinter::type(kir::Type type, DType mask_type) {
  if (type.lanes == 1) {
    out_ << dialect_.type(concrete(type.dtype));
    return;
  }
  const DType element = concrete(type.dtype == boolean && !cuda_ ? mask_type : type.dtype);
  widest_vector_ = std::max(widest_vector_, size_of(element) * type.lanes);
  if (cuda_) {
    out_ << "ckw_vec<" << dialect_.type(element) << ", " << type.lanes << '>';
  } else {
    out_ << dialect_.type(element) << type.lanes;
  }
}

void ModulePrinter::pointer_type(const kir::Storage& storage, kir::Type pointee) {
  out_ << dialect_.space(storage.space);
  if (!storage.writable) out_ << "const ";
  type(pointee);
  out_ << '*';
}

void ModulePrinter::open_bit_cast(DType from, kir::Type to) {
  if (!cuda_) {
    out_ << "as_";
    type(to);
    out_ << '(';
    return;
  }
  switch (to.dtype) {
    case f32: out_ << (from == i32 ? "__int_as_float(" : "__uint_as_float("); break;
    case f64: out_ << "__longlong_as_double("; break;
    case i32: out_ << "__float_as_int("; break;
    case u32: out_ << "__float_as_uint("; break;
    case i64: out_ << "__double_as_longlong("; break;
    default: out_ << "(unsigned long long)__double_as_longlong("; break;
  }
}

Binding ModulePrinter::real_literal(DType dtype, std::int64_t bits) {
  const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const double value = dtype == f32 ? single : std::bit_cast<double>(bits);
  if (std::isinf(value) && !cuda_) {
    out_ << (value < 0 ? "-" : "") << (dtype == f32 ? "INFINITY" : "(double)INFINITY");
    return Binding::unary;
  }
  if (!std::isfinite(value)) {
    open_bit_cast(u32, {dtype});
    if (dtype == f64 && cuda_) out_ << "(long long)";
    out_.hexadecimal(static_cast<std::uint64_t>(bits));
    out_ << 'u' << (dtype == f64 ? dialect_.long_suffix : "") << ')';
    return Binding::primary;
  }
  const std::size_t start = out_.size();
  if (dtype == f32) {
    out_ << single;
  } else {
    out_ << value;
  }
  if (std::ranges::none_of(out_.view(start), [](char c) { return c == '.' || c == 'e'; })) out_ << ".0";
  if (dtype == f32) out_ << 'f';
  return std::signbit(value) ? Binding::unary : Binding::primary;
}

Binding ModulePrinter::literal(DType dtype, std::int64_t value) {
  dtype = concrete(dtype);
  if (dtype == f32 || dtype == f64) return real_literal(dtype, value);
  if (dtype == boolean) {
    out_ << (value != 0 ? "true" : "false");
    return Binding::primary;
  }
  const std::string_view suffix = dtype == i64 || dtype == u64 ? dialect_.long_suffix : "";
  // C has no negative literals, and the magnitude of the least value does not fit its type.
  if (is_signed(dtype) && size_of(dtype) >= 4 && value == Facts::of_type(dtype).min) {
    out_ << '(' << value + 1 << suffix << " - 1)";
    return Binding::primary;
  }
  const auto bits = static_cast<std::uint64_t>(value);
  if (is_float(dtype) || (!is_signed(dtype) && bits >= 0x7FFF)) {
    out_.hexadecimal(bits);
  } else {
    out_ << value;
  }
  if (dtype == u32 || dtype == u64) out_ << 'u';
  out_ << suffix;
  return value < 0 ? Binding::unary : Binding::primary;
}

}  // namespace ckw::printing
