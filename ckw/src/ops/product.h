// Reduces a product of factors of any rank to one of two matrices: NumPy's rules, the batch's part of the
// grid, and callbacks with two entries in each position.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ckw/ops/linear.h"

namespace ckw::ops {

/// Its callbacks refer to it.
class Product {
 public:
  /// Checks the shapes, and declares the grid's axes for the batch. `operation` is for errors.
  Product(KernelWriter& w, std::string_view operation, Input a, const Input& b, const MatmulOptions& options,
          Where where);

  [[nodiscard]] MatmulDims dims() const { return {.m = rows_, .n = columns_, .k = depth_}; }
  /// Whether the result is known to have so few rows or columns that memory limits the speed.
  [[nodiscard]] bool is_thin() const;
  /// As [m, k].
  [[nodiscard]] Source left() const;
  /// Any factor with b's shape, as [k, n].
  [[nodiscard]] Source right(Input b) const;
  /// Takes blocks of [m, n].
  [[nodiscard]] Sink result(Sink out) const;

  /// Of what `left` or `right` gives.
  [[nodiscard]] DType type_of(const Source& matrix) const;
  /// For a group that computes the same block of `products` results at once.
  [[nodiscard]] MatmulTiling tiling(const Source& a, const Source& b, int products = 1) const;
  /// `matmul` with these dims and tile sizes.
  void multiply(const Source& a, const Source& b, const Sink& out) const;

 private:
  /// Where a factor's matrix is among its axes.
  struct Axes {
    /// How many come before it.
    int batch = 0;
    int depth = 0;
    /// Its rows in a, its columns in b; -1 in a vector.
    int other = -1;
  };

  [[nodiscard]] static Axes axes_of(const Domain& domain, bool depth_first);
  /// A factor's size along an axis of the result's batch.
  [[nodiscard]] Tile batch_dim(const Domain& domain, const Axes& axes, int axis) const;
  void choose_row_axes();
  void declare_batch();
  /// The position of this group's matrix in a factor.
  [[nodiscard]] Position position_in(const Domain& domain, const Axes& axes) const;
  /// Splits a number into a place along each of the first `count` row axes.
  [[nodiscard]] Tiles digits(Tile number, int count) const;
  [[nodiscard]] Position result_position(const Operand& columns) const;
  [[nodiscard]] int result_axis(int a_axis) const;
  void write_runs(const Sink& out, Position at, const Operand& rows, const Tile& values) const;
  [[nodiscard]] MatmulProblem problem(const Source& a, const Source& b) const;
  [[nodiscard]] MatmulTiling default_tiling(MatmulProblem problem, int products) const;

  KernelWriter& w_;
  std::string_view operation_;
  Input a_;
  Domain b_;
  MatmulOptions options_;
  Where where_;
  Axes a_axes_;
  Axes b_axes_;
  int batch_rank_;
  bool b_packed_ = false;
  /// The axes of a that the rows count through, outermost first.
  std::vector<int> row_axes_;
  Tile rows_;
  Tile columns_;
  Tile depth_;
  /// This group's place along each axis of the result's batch; 0 along those that are part of the rows.
  Position batch_;
  /// How many matrices the grid has, if that is known.
  std::optional<std::int64_t> matrices_ = 1;
};

}  // namespace ckw::ops
