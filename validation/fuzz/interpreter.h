// The oracle: runs Tile IR as the writer recorded it, with no layouts, vectors, masks or carrier types.
//
// Threads go in step, which is right for programs without races. A group may read only what no other group
// writes. Reading a missing element throws, so it also checks that each op's bounds lie within its operands'.
#pragma once

#include <vector>

#include "fuzz/memory.h"
#include "ir/tile_ir.h"

namespace ckw::fuzz {

/// `parameters` are in the kernel's order.
void interpret(const tir::Program& program, std::vector<Tensors>& parameters);

}  // namespace ckw::fuzz
