// NumPy's matmul in double precision, and shapes to try it on.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "ckw/ops/matmul.h"
#include "support/harness.h"
#include "support/indices.h"

namespace ckw::test {

/// A factor's elements, in row-major order.
struct Doubles {
  Doubles(const Array& array) : dims(array.dims()), values(array.values()) {}

  Dims dims;
  std::vector<double> values;
};

class ExactProduct {
 public:
  ExactProduct(const Doubles& a, const Doubles& b, bool transpose_a = false, bool transpose_b = false) {
    const std::size_t rank = std::max({a.dims.size(), b.dims.size(), std::size_t{2}});
    const View left = view_of(a.dims, rank, transpose_a && a.dims.size() > 1);
    const View right = view_of(b.dims, rank, transpose_b || b.dims.size() == 1);
    Dims full;
    for (std::size_t axis = 0; axis + 2 < rank; ++axis)
      full.push_back(left.dims[axis] == 1 ? right.dims[axis] : left.dims[axis]);
    dims = full;
    full.push_back(left.dims[rank - 2]);
    full.push_back(right.dims[rank - 1]);
    if (a.dims.size() > 1) dims.push_back(full[rank - 2]);
    if (b.dims.size() > 1) dims.push_back(full[rank - 1]);

    values.resize(TensorDesc(f32, full).elements());
    for (std::int64_t flat = 0; flat < std::ssize(values); ++flat) {
      const Dims at = position_of(flat, full);
      const double* row = a.values.data() + left.offset(at, rank - 1);
      const double* column = b.values.data() + right.offset(at, rank - 2);
      for (std::int64_t k = 0; k < left.dims[rank - 1]; ++k)
        values[flat] += row[k * left.strides[rank - 1]] * column[k * right.strides[rank - 2]];
    }
  }

  Dims dims;
  std::vector<double> values;

 private:
  struct View {
    Dims dims;
    Dims strides;

    [[nodiscard]] std::int64_t offset(const Dims& at, std::size_t skipped) const {
      std::int64_t sum = 0;
      for (std::size_t axis = 0; axis < at.size(); ++axis) {
        if (axis != skipped && dims[axis] > 1 && dims[skipped] > 0) sum += at[axis] * strides[axis];
      }
      return sum;
    }
  };

  static View view_of(Dims dims, std::size_t rank, bool transposed) {
    dims.insert(dims.begin(), rank - dims.size(), 1);
    Dims strides(rank, 1);
    for (std::size_t axis = rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * dims[axis];
    if (transposed) {
      std::swap(dims[rank - 1], dims[rank - 2]);
      std::swap(strides[rank - 1], strides[rank - 2]);
    }
    return {dims, strides};
  }
};

/// Blocks that small shapes cross, and that simulated devices get through quickly.
inline constexpr ops::MatmulTiling small_tiling{.m = 16, .n = 16, .k = 16};

inline TensorSpec unknown_dims(DType dtype, int rank) { return {dtype, std::vector<Extent>(rank)}; }

struct ProductSizes {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// Unit, empty and odd sizes, then some random ones. Oclgrind takes seconds over each of those, and gets
/// none.
inline std::vector<ProductSizes> product_sizes() {
  std::vector<ProductSizes> sizes{{1, 1, 1}, {0, 5, 3}, {3, 0, 5}, {2, 3, 0}, {17, 5, 19}};
  if (OnDevice::GetParam().kind == Rig::Kind::oclgrind) return sizes;
  std::minstd_rand random(7);  // NOLINT(bugprone-random-generator-seed): every run tries the same sizes.
  const auto up_to = [&](int most) { return 1 + static_cast<std::int64_t>(random() % most); };
  for (int i = 0; i < 4; ++i) sizes.push_back({up_to(40), up_to(50), up_to(90)});
  return sizes;
}

}  // namespace ckw::test
