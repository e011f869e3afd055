// A short, seeded run of what `./dev fuzz-parsers` does.
#include "parsers/parsers.h"

#include <gtest/gtest.h>

namespace ckw::parsers {
namespace {

using Parsers = testing::TestWithParam<Parser>;
INSTANTIATE_TEST_SUITE_P(, Parsers, testing::ValuesIn(all_parsers().begin(), all_parsers().end()),
                         [](const auto& test) { return std::string(test.param.name); });

TEST_P(Parsers, TakeOrRefuseChangedInputs) {
  constexpr int count = 200;
  const Parser& parser = GetParam();
  const Inputs seeds = parser.seeds();
  Random random(GTEST_FLAG_GET(random_seed));
  int accepted = 0;
  for (int i = 0; i < count; ++i) {
    const std::string input = parser.mutate(pick(seeds, random), random);
    EXPECT_NO_THROW(accepted += parser.accepts(input) ? 1 : 0) << testing::PrintToString(input);
  }
  // Otherwise the changes do not reach the checks, or what lies behind them.
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, count);
}

}  // namespace
}  // namespace ckw::parsers
