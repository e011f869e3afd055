// Layouts: which thread holds each element of a tile, and where a staged tile lies in memory.
//
// An axis is a mixed-radix number, least significant digit first. A digit counts either a thread's own
// registers or threads, as `thread_id / stride % size`. A 32 x 64 tile on 128 threads, loaded four wide:
//
//     rows     t8@16 r4      row    = thread_id / 16 + 8 * r
//     columns  r4 t16@1      column = r + 4 * (thread_id % 16)
//
// Threads that differ only in digits that no axis uses hold copies. The digits may cover more than the axis;
// the excess is masked like a span's tail. A thread keeps its piece as a dense row-major array.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/rounding.h"
#include "ir/builder.h"
#include "ir/tile_ir.h"

namespace ckw::lower {

struct Digit {
  int size = 1;
  /// 0 for a register digit.
  int stride = 0;

  [[nodiscard]] bool counts_threads() const { return stride != 0; }
  friend bool operator==(const Digit&, const Digit&) = default;
};

/// Holds no unit digit and no two neighbours that could be one, so that equal layouts compare equal.
class AxisLayout {
 public:
  AxisLayout() = default;
  AxisLayout(std::initializer_list<Digit> digits);

  void append(Digit digit);
  [[nodiscard]] const std::vector<Digit>& digits() const { return digits_; }
  [[nodiscard]] int registers() const;
  [[nodiscard]] int capacity() const;
  /// How many neighbouring elements one thread holds.
  [[nodiscard]] int run() const;

  friend bool operator==(const AxisLayout&, const AxisLayout&) = default;

 private:
  std::vector<Digit> digits_;
};

using TileLayout = tir::PerAxis<AxisLayout>;

/// Every thread holds all of the tile.
[[nodiscard]] TileLayout whole_in_registers(const tir::Type& type);

/// The thread digits that no axis uses, lowest first. Unset if two axes use the same threads.
[[nodiscard]] std::optional<std::vector<Digit>> unused_threads(const TileLayout& layout, int threads);

/// This thread's value of a thread digit.
[[nodiscard]] kir::Expr thread_digit(kir::Builder& b, Digit digit);

/// Where a staged tile's elements lie. Rows run along `inner_axis`. If `panel` is set, the tile is cut into
/// strips of that many elements along it, each stored whole before the next.
struct Arrangement {
  int inner_axis = 0;
  int panel = 0;
  /// Unused elements after each row, which keep a column out of one bank or cache set.
  int padding = 0;
  /// If set, the bytes in a panel's row: 32, 64 or 128. The 16-byte chunks of each row are then permuted by
  /// an XOR with the number of the 128-byte line, as ldmatrix needs and as TMA and wgmma do it.
  int swizzle = 0;

  friend bool operator==(const Arrangement&, const Arrangement&) = default;

  [[nodiscard]] std::int64_t size(const tir::Type& type) const;
  [[nodiscard]] kir::Expr index(const tir::Type& type, const tir::PerAxis<kir::Expr>& coordinates) const;
};

}  // namespace ckw::lower
