// An operator that shifts or computes its positions still refuses a tensor that is too small.
#include <gtest/gtest.h>

#include "ckw/ops.h"
#include "core/launch.h"

namespace ckw::test {
namespace {

using Dims = std::vector<std::int64_t>;
using Operator = std::function<void(KernelWriter&, const Tensor& x, const Tensor& y)>;

/// `x` has constant dims. A `y` that is one short along any axis must be refused at the launch.
void expect_refusals(const Dims& x_dims, const Dims& y_dims, const Operator& write,
                     Where where = Where::current()) {
  const testing::ScopedTrace trace(where.file_name(), static_cast<int>(where.line()), "");
  for (const char* target : {"opencl-cpu", "cuda-sm80"}) {
    const TensorDesc x(f32, x_dims);
    KernelWriter w("short", Target::named(target));
    const Tensor input = w.input("x", TensorSpec::exactly(x));
    write(w, input, w.inout("y", {f32, std::vector<Extent>(y_dims.size())}));
    const Kernel kernel = w.finish();
    const auto accepts = [&](const Dims& dims) {
      const TensorDesc y(f32, dims);
      return meets_assumptions(kernel, std::array{Binding{.tensor = &x}, Binding{.tensor = &y}}, 1);
    };
    EXPECT_TRUE(accepts(y_dims)) << target;
    for (std::size_t axis = 0; axis < y_dims.size(); ++axis) {
      // Along a unit axis the position is a literal, and a shorter tensor is empty.
      if (y_dims[axis] == 1) continue;
      Dims dims = y_dims;
      --dims[axis];
      EXPECT_FALSE(accepts(dims)) << target << ", axis " << axis;
    }
  }
}

TEST(ShortTensors, ConcatAndSplit) {
  expect_refusals({3, 8}, {3, 16}, [](KernelWriter& w, const Tensor& x, const Tensor& y) {
    ops::concat(w, {3, 16}, 1, {{8, ops::from(w, x)}, {8, ops::from(w, x)}}, ops::into(w, y));
  });
  expect_refusals({3, 8}, {3, 5}, [](KernelWriter& w, const Tensor& x, const Tensor& y) {
    ops::split(w, x, 1, ops::from(w, x), {{3, [](const Position&, const Tile&) {}}, {5, ops::into(w, y)}});
  });
}

TEST(ShortTensors, RowOperators) {
  expect_refusals({2, 6, 5}, {2, 6, 5}, [](KernelWriter& w, const Tensor& x, const Tensor& y) {
    ops::group_norm(w, x, 3, ops::from(w, x), ops::into(w, y));
  });
  for (const ops::RotaryPairs pairs : {ops::RotaryPairs::halves, ops::RotaryPairs::neighbours}) {
    expect_refusals({3, 8}, {3, 8}, [&](KernelWriter& w, const Tensor& x, const Tensor& y) {
      ops::rotary(w, x, ops::from(w, x), ops::from(w, x), ops::from(w, x), ops::into(w, y), pairs);
    });
  }
  expect_refusals({3, 8}, {3, 8}, [](KernelWriter& w, const Tensor& x, const Tensor& y) {
    ops::cumsum(w, x, ops::from(w, x), ops::into(w, y), {.reverse = true});
  });
  expect_refusals({3, 8}, {3, 4}, [](KernelWriter& w, const Tensor& x, const Tensor& y) {
    ops::top_k(w, x, 4, ops::from(w, x), ops::into(w, y), {});
  });
}

TEST(ShortTensors, JoinedMatricesAndSharedHeads) {
  expect_refusals({3, 5, 8}, {3, 5, 8}, [](KernelWriter& w, const Tensor& x, const Tensor& y) {
    const ops::Source ones = [&](const Position& at) { return w.full(f32, at, 1); };
    ops::batched_matmul(w, x, {{8, 8}, ones}, ops::into(w, y));
  });
  expect_refusals({2, 4, 1, 16}, {2, 4, 1, 16}, [](KernelWriter& w, const Tensor& x, const Tensor& y) {
    const ops::Source any = ops::from(w, x);
    ops::attention(w, {2, 4, 2, 1, 1, 16, 16}, any, any, any, ops::into(w, y));
  });
}

}  // namespace
}  // namespace ckw::test
