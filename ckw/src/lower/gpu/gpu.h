// Lowering for a GPU's dots: the functions that this folder offers the rest, and its files one another.
#pragma once

#include <functional>
#include <vector>

#include "lower/dot.h"
#include "lower/gpu/matrix_instruction.h"

namespace ckw::lower {

// fragments.cpp
/// A vector's bytes as 32-bit words.
[[nodiscard]] std::vector<Expr> to_words(Expr vector);
/// Whether a nest reads a tensor or a stage, and so must stay within its bounds.
[[nodiscard]] bool reads_memory(const Lowering& l, Id nest);
/// Packs a stage into the registers that a matrix instruction takes: 4 words for each step of each strip.
void lower_fragments(Lowering& l, Id stage);

// mma.cpp
void lower_mma_dot(const Dot& dot);

// wgmma.cpp
void lower_wgmma_dot(const Dot& dot);
/// Wraps a loop that leaves each iteration's wgmma running into the next.
void overlap_wgmmas(Lowering& l, Id dot, const kir::Builder::Body& loop);

// async_copy.cpp
/// Whether cp.async can fill a stage. Any loop counter that it depends on must have a value.
[[nodiscard]] bool can_copy_async(Lowering& l, Id stage);
/// Starts the copies; the caller commits and waits.
void copy_async(Lowering& l, Id stage, kir::Buffer array);

// pipeline.cpp
/// Lowers a loop whose stages are fetched ahead. False, with nothing done, if none can be.
[[nodiscard]] bool lower_pipelined_loop(Lowering& l, Id loop);

// roles.cpp
/// Lowers the whole program as a producer, which drives TMA, and consumers, which do the rest.
void lower_roles(Lowering& l);
/// The consumers' side of a stage that TMA fills.
void await_stage(Lowering& l, Id stage);
/// Hands back the slots of which this op was the last user.
void release_after(Lowering& l, Id id);
/// The dot of this loop that is still running when its iteration ends; or none.
[[nodiscard]] Id overlapped_dot(const Lowering& l, Id loop);

// tma.cpp
/// Starts the loads of a stage, which `barrier` counts.
void load_boxes(Lowering& l, Id stage, kir::Buffer array, Expr barrier);

// wide_store.cpp
/// Stores a tile of sums in wider accesses than its layout has. False, with nothing done, if it cannot.
[[nodiscard]] bool store_wide(Lowering& l, Id store);

}  // namespace ckw::lower
