// Every probe gives the right result in the emulator, is real CUDA, and agrees with what a GPU gave.

#include <filesystem>
#include <fstream>
#include <set>

#include "emulated.h"

namespace probes {
namespace {

const std::vector<Probe>& probes() {
  static const std::vector<Probe> all = all_probes();
  return all;
}

TEST(Probes, GiveTheExpectedResults) {
  for (const Probe& probe : probes()) {
    SCOPED_TRACE(probe.name);
    EXPECT_NO_THROW(EXPECT_EQ(emulate(probe.job), probe.expected));
  }
}

TEST(Probes, BuildWithTheRealNvrtc) {
  void* nvrtc = load_library(CKW_NVRTC_PATH);
  std::set<std::string> built;
  for (const Probe& probe : probes()) {
    if (!built.insert(probe.job.source).second) continue;
    EXPECT_NO_THROW(compile(nvrtc, probe.job.source, probe.job.capability)) << probe.name;
  }
}

TEST(Probes, AreRefusedOnOlderDevices) {
  for (const Probe& probe : probes()) {
    if (probe.job.capability == 75) continue;
    EXPECT_THAT([&] { compile(emulator(), probe.job.source, probe.job.capability == 90 ? 80 : 75); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("needs sm_")))
        << probe.name;
  }
}

TEST(Probes, MatchTheHardware) {
  int compared = 0;
  for (const Probe& probe : probes()) {
    std::ifstream file(std::filesystem::path(CKW_FIXTURES) / (probe.name + ".bin"), std::ios::binary);
    if (!file) continue;
    EXPECT_EQ(emulate(probe.job), Bytes(std::istreambuf_iterator<char>(file), {})) << probe.name;
    ++compared;
  }
  const auto missing = std::ssize(probes()) - compared;
  if (missing != 0) GTEST_SKIP() << missing << " probes have no fixture; ckw_probes makes them on a GPU";
}

TEST(Statistics, CountInstructionsAndAccesses) {
  emulate(mma_gemm(128).job);
  EXPECT_EQ(ckw_emulator_instructions("mma.sync"), 128 * 128 * 128 / (16 * 8 * 16) * 32);
  EXPECT_EQ(ckw_emulator_instructions("bar.sync"), 4 * 2 * 128);
  EXPECT_EQ(ckw_emulator_instructions("wgmma"), 0);
  EXPECT_EQ(ckw_emulator_global_accesses(ckw_emulator_cp_async, 16), 4 * 2 * 1024);
  EXPECT_EQ(ckw_emulator_global_accesses(ckw_emulator_store, 4), 128 * 128);

  emulate(fma_gemm(64).job);
  EXPECT_EQ(ckw_emulator_global_accesses(ckw_emulator_load, 16), 2 * 64 * 64 / 4);
  EXPECT_EQ(ckw_emulator_global_accesses(ckw_emulator_store, 16), 64 * 64 / 4);
  EXPECT_EQ(ckw_emulator_global_accesses(ckw_emulator_store, 4), 0);
}

TEST(Statistics, CountSectors) {
  emulate(small_job("out[t] = t; if (t < 3) out[16 * t + 1] = out[0];", 64));
  EXPECT_EQ(ckw_emulator_sectors(ckw_emulator_store), 64 * 4 / 32 + 3);
  EXPECT_EQ(ckw_emulator_sectors(ckw_emulator_load), 1);
}

TEST(Statistics, CountBankConflicts) {
  emulate(mma_gemm(64).job);
  EXPECT_EQ(ckw_emulator_bank_conflicts(ckw_emulator_ldmatrix), 0);
  EXPECT_EQ(ckw_emulator_bank_conflicts(ckw_emulator_cp_async), 0);

  // Unswizzled, the 8 rows of each matrix share their banks.
  emulate(mma_gemm(64, {{"(chunk ^ row % 8)", "chunk"}}).job);
  EXPECT_EQ(ckw_emulator_bank_conflicts(ckw_emulator_ldmatrix),
            ckw_emulator_instructions("ldmatrix") / 32 * 4 * 7);

  emulate(small_job("shared[32 * t] = t; __syncthreads(); out[t] = shared[0] + shared[t % 2 * 32];", 64));
  EXPECT_EQ(ckw_emulator_bank_conflicts(ckw_emulator_store), 2 * 31);
  EXPECT_EQ(ckw_emulator_bank_conflicts(ckw_emulator_load), 2);

  emulate(small_job("((Chunk*)shared)[2 * t] = Chunk{};"));
  EXPECT_EQ(ckw_emulator_bank_conflicts(ckw_emulator_store), 4);
}

}  // namespace
}  // namespace probes
