#include "ir/evaluate.h"

#include <algorithm>
#include <bit>

namespace ckw::kir {

std::optional<std::uint64_t> evaluate_integer(Opcode opcode, DType dtype, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const int spare_bits = 64 - 8 * size_of(dtype);
  const bool shift_fits = y < std::uint64_t{8} * size_of(dtype);
  switch (opcode) {
    case Opcode::add: return x + y;
    case Opcode::sub: return x - y;
    case Opcode::mul: return x * y;
    case Opcode::neg: return -x;
    case Opcode::bit_and: return x & y;
    case Opcode::bit_or: return x | y;
    case Opcode::bit_xor: return x ^ y;
    case Opcode::bit_not: return ~x;
    case Opcode::popcount: return std::popcount(x << spare_bits);
    case Opcode::clz: return std::min(std::countl_zero(x << spare_bits), 64 - spare_bits);
    case Opcode::shl: return shift_fits ? std::optional(x << y) : std::nullopt;
    case Opcode::shr:
      if (!shift_fits) return std::nullopt;
      return is_signed(dtype) ? static_cast<std::uint64_t>(a >> y) : x >> y;
    case Opcode::div:
      if (b == 0) return std::nullopt;
      if (!is_signed(dtype)) return x / y;
      return b == -1 ? -x : static_cast<std::uint64_t>(a / b);
    case Opcode::rem:
      if (b == 0) return std::nullopt;
      if (!is_signed(dtype)) return x % y;
      return b == -1 ? 0 : static_cast<std::uint64_t>(a % b);
    default: return std::nullopt;
  }
}

}  // namespace ckw::kir
