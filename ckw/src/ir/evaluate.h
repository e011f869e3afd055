// Kernel IR's operations on the host, for folding constants.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "ckw/dtype.h"
#include "ir/opcode.h"

namespace ckw::kir {

/// Nothing where C gives the operation no meaning.
[[nodiscard]] std::optional<std::uint64_t> evaluate_integer(Opcode opcode, DType dtype, std::int64_t a,
                                                            std::int64_t b);

/// The operations that IEEE 754 defines to the last bit. Nothing for the others.
template <typename T>
[[nodiscard]] std::optional<T> evaluate_real(Opcode opcode, T x, T y, T z) {
  switch (opcode) {
    case Opcode::add: return x + y;
    case Opcode::sub: return x - y;
    case Opcode::mul: return x * y;
    case Opcode::div: return x / y;
    case Opcode::fma: return std::fma(x, y, z);
    case Opcode::neg: return -x;
    case Opcode::abs: return std::abs(x);
    case Opcode::copysign: return std::copysign(x, y);
    case Opcode::sqrt: return std::sqrt(x);
    case Opcode::floor: return std::floor(x);
    case Opcode::ceil: return std::ceil(x);
    case Opcode::rint: return std::rint(x);
    case Opcode::isnan: return std::isnan(x);
    case Opcode::eq: return x == y;
    case Opcode::ne: return x != y;
    case Opcode::lt: return x < y;
    case Opcode::le: return x <= y;
    case Opcode::gt: return x > y;
    case Opcode::ge: return x >= y;
    default: return std::nullopt;
  }
}

}  // namespace ckw::kir
