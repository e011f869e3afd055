// Casts to and from the types that one carrier holds: 4- and 24-bit integers, and 8-bit floats.
#pragma once

#include "ckw/elementwise.h"

namespace ckw::detail {

/// The exact value, in a type that C has, of a `type` that `carrier` holds.
[[nodiscard]] Tile from_carrier(const Tile& carrier, DType type);

/// Casts `value` to `type`, and gives the carrier of that.
[[nodiscard]] Tile to_carrier(const Tile& value, DType type, CastOptions options);

/// A type that C has, by way of which an integer can be cast to `type` with no change to the result.
[[nodiscard]] DType stepping_stone(DType type);

}  // namespace ckw::detail
