// Takes a required condition apart into the claims that the generator can use.
#pragma once

#include <vector>

#include "ir/facts.h"
#include "ir/tile_ir.h"

namespace ckw::tir {

/// `facts` hold of `subject`; or if `other` is set, the subject equals it or is at most it.
struct Claim {
  Id subject = none;
  Facts facts{};
  Id other = none;
  bool equal = false;
};

/// Parts of other forms, such as alternatives, give none.
[[nodiscard]] std::vector<Claim> claims_in(const Program& program, Id condition);

/// Writes the constants and multiples that a required condition gives into the declarations, so that all that
/// is written or planned from here on sees them.
void refine_declarations(Program& program, Id condition);

}  // namespace ckw::tir
