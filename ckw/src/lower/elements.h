// Reads and writes a tensor's elements as their `carrier_type`, whether they are a nibble, three bytes, two
// words or one value of the pointer's type.
#pragma once

#include <span>

#include "lower/lowering.h"

namespace ckw::lower {

struct Elements {
  int tensor = 0;
  /// Of a 128-bit element.
  int word = 0;
  std::span<const Expr> coordinates;
  /// Their `element_index`.
  Expr index;
  /// Unset if every lane takes part.
  Expr mask;
};

/// `fill` is needed only with a mask.
Expr load_elements(Lowering& l, const Elements& at, Expr fill);
void store_elements(Lowering& l, const Elements& at, Expr value);
/// The elements that one instruction moves.
[[nodiscard]] int elements_at_once(Lowering& l, const Elements& at);

/// Refuses a store to a 4-bit tensor unless one thread writes both halves of each byte.
void check_whole_bytes(Lowering& l, Id store);

}  // namespace ckw::lower
