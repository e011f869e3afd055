// Accesses to tensors that are OpenCL images, which are read and written a texel of four elements at a time.
#pragma once

#include <span>

#include "lower/lowering.h"

namespace ckw::lower {

/// Any coordinates are safe: outside the image, they give some element of it.
[[nodiscard]] Expr read_image(Lowering& l, const tir::Op& access, std::span<const Expr> coordinates);

/// Refuses lanes that are not whole texels. `mask` may be unset.
void write_image(Lowering& l, const tir::Op& access, std::span<const Expr> coordinates, Expr value,
                 Expr mask);

/// The elements that one such read or write moves.
[[nodiscard]] int image_access_width(Lowering& l, const tir::Op& access, std::span<const Expr> coordinates);

}  // namespace ckw::lower
