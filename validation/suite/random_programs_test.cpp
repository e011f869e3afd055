// A few random kernels on each device, and proof that the comparison finds faults. ckw_fuzz runs many more.
#include <optional>

#include "fuzz/trial.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using fuzz::Outcome;

class RandomPrograms : public OnDevice {
 protected:
  [[nodiscard]] fuzz::Bench bench() const {
    return {.device = device(), .target = target(), .checks_bounds = simulated()};
  }

  /// The first kernel in which replacing `text` changes a result. Unchanged, it must give the right ones.
  [[nodiscard]] std::optional<fuzz::Recipe> find_planted(fuzz::Bench& faulty, const std::string& text,
                                                         const std::string& replacement) const {
    faulty.tamper = [=](std::string& source) {
      for (auto at = source.find(text); at != std::string::npos;
           at = source.find(text, at + replacement.size()))
        source.replace(at, text.size(), replacement);
    };
    for (fuzz::Recipe recipe{.seed = 1}; recipe.seed < 40; ++recipe.seed) {
      if (fuzz::generate(recipe, target()).writer.finish().source.find(text) == std::string::npos) continue;
      const Outcome outcome = fuzz::run(recipe, faulty);
      if (!outcome.failed()) continue;
      EXPECT_EQ(outcome.text.find("rejected"), std::string::npos) << outcome.text;
      EXPECT_EQ(fuzz::run(recipe, bench()).kind, Outcome::Kind::agrees);
      return recipe;
    }
    return std::nullopt;
  }
};
INSTANTIATE_TEST_SUITE_P(, RandomPrograms, every_device(), device_name);

TEST_P(RandomPrograms, MatchTheInterpreter) {
  if (GetParam().kind == Rig::Kind::oclgrind)
    GTEST_SKIP() << "Oclgrind takes an uploaded image for uninitialised";
  // The emulator builds a kernel in a fraction of PoCL's time. Each target has seeds of its own.
  const std::uint64_t first = 100ULL * (1 + target().sm + (target().cpu ? 1 : 0));
  const int count = GetParam().kind == Rig::Kind::emulator ? 8 : 2;
  int agreed = 0;
  for (fuzz::Recipe recipe{.seed = first}; agreed < count; ++recipe.seed) {
    ASSERT_LT(recipe.seed, first + 50) << "too few kernels fit the device";
    const Outcome outcome = fuzz::run(recipe, bench());
    ASSERT_FALSE(outcome.failed()) << fuzz::describe(fuzz::shrink(recipe, bench()), bench());
    agreed += outcome.kind == Outcome::Kind::agrees ? 1 : 0;
  }
}

class PlantedFaults : public RandomPrograms {};
INSTANTIATE_TEST_SUITE_P(, PlantedFaults, testing::ValuesIn([] {
                           std::vector<Rig> rigs = all_rigs();
                           std::erase_if(rigs, [](const Rig& rig) { return rig.name != "emu_sm80"; });
                           return rigs;
                         }()),
                         device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(PlantedFaults);

TEST_P(PlantedFaults, InMasksAndBarriersAreFound) {
  fuzz::Bench faulty = bench();
  EXPECT_TRUE(find_planted(faulty, "_count) {", "_count + 1) {"));
  EXPECT_TRUE(find_planted(faulty, "__syncthreads();", ""));
}

TEST_P(PlantedFaults, InCastsAreFoundAndShrunk) {
  fuzz::Bench faulty = bench();
  EXPECT_TRUE(find_planted(faulty, "isnan(x) ? 0.0f", "isnan(x) ? 1.0f"));
  const std::optional<fuzz::Recipe> found = find_planted(faulty, "cvt.rn.f16.f32", "cvt.rz.f16.f32");
  ASSERT_TRUE(found);
  const fuzz::Recipe small = fuzz::shrink(*found, faulty);
  EXPECT_EQ(fuzz::run(small, faulty).kind, Outcome::Kind::differs);
  EXPECT_EQ(fuzz::generate(small, target()).programs, 1);
  EXPECT_LE(fuzz::generate(small, target()).keys.size(), 8);
}

}  // namespace
}  // namespace ckw::test
