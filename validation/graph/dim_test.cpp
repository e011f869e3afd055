// Arithmetic on dims.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "graph/reference.h"
#include "support/refusal.h"

namespace ckw::graph::test {
namespace {

using ckw::test::refuses;

/// A dim, and what plain arithmetic gives for it.
struct Twin {
  Dim dim;
  std::int64_t value;
};

Twin random_dim(std::mt19937& random, const DimValues& values, int depth) {
  if (depth == 0 || random() % 5 == 0) {
    const std::int64_t constant = static_cast<int>(random() % 12) - 3;
    const auto& [name, value] = *std::next(values.begin(), static_cast<int>(random() % values.size()));
    return random() % 2 == 0 ? Twin{name, value} : Twin{constant, constant};
  }
  const Twin a = random_dim(random, values, depth - 1);
  const Twin b = random_dim(random, values, depth - 1);
  switch (random() % 6) {
    case 0: return {a.dim + b.dim, a.value + b.value};
    case 1: return {a.dim - b.dim, a.value - b.value};
    case 2: return {a.dim * b.dim, a.value * b.value};
    case 3: return {min(a.dim, b.dim), std::min(a.value, b.value)};
    case 4: return {max(a.dim, b.dim), std::max(a.value, b.value)};
    default:
      // A name cancels, so a divisor that is 0 only at run time gives no set result.
      if (b.value == 0) return {a.dim / 0, 0};
      return {a.dim / b.dim, a.value / b.value};
  }
}

TEST(Dims, AgreeWithPlainArithmetic) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    const DimValues values{{"a", random() % 4}, {"b", random() % 9}, {"c", random() % 30}};
    const auto [dim, value] = random_dim(random, values, 3);
    SCOPED_TRACE(to_string(dim) + " at " + testing::PrintToString(values));
    ASSERT_EQ(dim.substitute(values).as_constant(), value);
    ASSERT_EQ(evaluate(dim, values), value);
    ASSERT_TRUE(value >= 0 || !dim.is_natural());
    ASSERT_EQ(dim.known_factor() == 0 ? value : value % dim.known_factor(), 0);
  }
}

TEST(Dims, HaveOneForm) {
  const Dim n = "n";
  const Dim m = "m";
  EXPECT_TRUE(n * 12 * 32 == 384 * n);
  EXPECT_TRUE((n + m) * (n - m) == (n * n) - (m * m));
  EXPECT_TRUE(n * m * 6 / (m * 2) == n * 3);
  EXPECT_TRUE(min(n, m) == min(m, n));
  EXPECT_TRUE(max(n, 0) == n);
  EXPECT_FALSE(n / 2 * 2 == n);
  EXPECT_EQ((n * 8 + m * 12).known_factor(), 4);
  EXPECT_TRUE((n * m + n).substitute({{"n", 2}}) == m * 2 + 2);
  EXPECT_EQ(to_string(Dims{"batch", 384}), "[batch, 384]");
}

TEST(Dims, RefuseToOverflowOrGrowWithoutEnd) {
  const Dim large = std::int64_t{1} << 62;
  EXPECT_TRUE(refuses([&] { (void)(large * "n" * 2); }, "64 bits"));
  EXPECT_TRUE(refuses([&] { (void)(large + large); }, "64 bits"));
  EXPECT_TRUE(refuses(
      [] {
        Dim dim = "n";
        for (int i = 0; i < 1000; ++i) dim = (dim + 1) / "m";
      },
      "max_dim_terms"));
}

}  // namespace
}  // namespace ckw::graph::test
