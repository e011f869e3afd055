// The arithmetic that mma.sync and wgmma share. Sums are exact to a double, and are rounded once.
#pragma once

#include <span>
#include <vector>

#include "layouts.h"
#include "numbers.h"
#include "thread.h"

namespace emu {

class Matrix {
 public:
  Matrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(static_cast<size_t>(rows) * columns) {}

  double& operator[](Position at) { return values_[at.row * columns_ + at.column]; }

  // Reads the elements that `threads` hold in `registers`.
  void gather(std::span<const Thread> threads, std::span<const Slot> registers, Format format,
              Position (*fragment)(int thread, int element, int packed));
  void add_product(const Matrix& a, const Matrix& b, double scale);

 private:
  int rows_;
  int columns_;
  std::vector<double> values_;
};

// The types of a matrix instruction, which come in the order D, A, B.
struct ProductTypes {
  explicit ProductTypes(Instruction& in);

  [[nodiscard]] bool is_integer() const { return d == Format::s32; }
  // Elements of A or B in a register.
  [[nodiscard]] int packed() const { return 4 / bytes_of(a); }
  [[nodiscard]] uint32_t encode_result(double value) const;

  Format d;
  Format a;
  Format b;
  bool saturates;
};

}  // namespace emu
