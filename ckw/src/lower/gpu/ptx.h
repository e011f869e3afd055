// The PTX instructions that C++ cannot spell, each behind a `ckw_*` helper.
//
// Pointers come from `Builder::address`. matrix_instruction.h has the instructions that multiply.
#pragma once

#include <span>
#include <string_view>

#include "ir/builder.h"

namespace ckw::lower::ptx {

using kir::Expr;

/// A device function whose body is these lines.
[[nodiscard]] kir::Helper helper(std::string_view name, std::string_view parameters, std::string_view body,
                                 std::string_view result = "void");
/// For an instruction with no operand, which orders accesses to memory.
[[nodiscard]] kir::Helper plain(std::string_view name, std::string_view instruction);

/// Copies `bytes` (4, 8 or 16) to shared memory, of which the first `present` are read and the rest are 0.
void copy_async(Expr to, Expr from, int bytes, Expr present);
void commit_copies(kir::Builder& b);
/// Waits until at most `pending` of this thread's committed groups are unfinished.
void wait_copies(kir::Builder& b, int pending);

/// Each lane names a row of 16 bytes, and gets one word of each of `count` 8 x 8 matrices.
void load_matrices(Expr words, Expr row, int count, bool transposed);
/// Each nibble of `selector` picks one of the 8 bytes of `low` and `high`.
[[nodiscard]] Expr permute_bytes(Expr low, Expr high, Expr selector);
[[nodiscard]] Expr exp2_flushed(Expr x);
/// Within 2 ULP. The exact quotient has a branch, across which the compiler overlaps no work.
[[nodiscard]] Expr quick_quotient(Expr x, Expr y);

// Hopper.

/// This thread's warp, in a way that lets the compiler keep it in a uniform register.
[[nodiscard]] Expr warp_number(kir::Builder& b);
/// True in one lane of the warp.
[[nodiscard]] Expr elect(kir::Builder& b);
void set_registers(kir::Builder& b, int count, bool more);
/// A barrier for the first `threads` threads alone.
[[nodiscard]] kir::Helper partial_barrier(int threads);

void init_barrier(Expr barrier, int arrivals);
/// Lets TMA and wgmma see this thread's earlier writes to shared memory.
void fence_async(kir::Builder& b);
void arrive(Expr barrier);
/// Arrives, and keeps the phase open until TMA has delivered `bytes`.
void arrive_expecting(Expr barrier, int bytes);
/// Waits until the phase of this parity is over.
void wait(Expr barrier, Expr parity);
/// `origin` is innermost first.
void load_box(Expr to, Expr map, Expr barrier, std::span<const Expr> origin);

}  // namespace ckw::lower::ptx
