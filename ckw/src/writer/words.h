// 128-bit integers as pairs of tiles: their arithmetic and their casts.
#pragma once

#include <optional>

#include "ckw/elementwise.h"
#include "ir/opcode.h"

namespace ckw::detail {

/// Both are u64, in two's complement.
struct Words {
  Tile low;
  Tile high;
};

/// Unset for an operation that 128-bit integers do not have. A unary one ignores `b`.
[[nodiscard]] std::optional<Words> arithmetic(Opcode opcode, const Words& a, const Words& b, bool with_sign);
[[nodiscard]] Tile compare(Opcode opcode, const Words& a, const Words& b, bool with_sign);
[[nodiscard]] Words choose(const Tile& condition, const Words& a, const Words& b);

// Casts. The other side has a type that C has.
[[nodiscard]] Words to_words(const Tile& value, bool with_sign, CastOptions options);
[[nodiscard]] Tile from_words(const Words& value, bool with_sign, DType to, CastOptions options);
/// From one 128-bit type to the other.
[[nodiscard]] Words change_sign(const Words& value, DType to, CastOptions options);

}  // namespace ckw::detail
