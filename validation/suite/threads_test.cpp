// Kernels written for single threads: ids, shared memory, barriers, shuffles, and moving between scopes.
#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Threads = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Threads, every_device(), device_name);

TEST_P(Threads, AGridOfThreadsEndsWithItsTensor) {
  Probe w(*this, {.threads = 64, .scope = Scope::thread});
  const Input x = w.given("x", {f32, {"m", "n"}});
  const Tile row = w.grid_index(x.dim(0));
  const Span i = w.grid(x.dim(1));
  w.store(w.expect("y", {f32, {"m", "n"}}, [&](int r, int at) { return x(r, at) + r; }), {row, i},
          w.load(x, {row, i}) + row);
  for (const auto& [m, n] : {std::pair(0, 4), {1, 1}, {1, 1000}, {67, 5}}) w.check({{"m", m}, {"n", n}});
}

TEST_P(Threads, ShareMemoryAcrossBarriers) {
  Probe w(*this, {.threads = 64});
  const Tile group = w.grid_index(3);
  const Tile t = w.thread_id();
  w.store(w.expect("ids", {i32, {3, 64}}, [](int g, int at) { return g * 64 + at; }), {group, t},
          w.group_id() * w.threads() + t);

  const Tensor slots = w.shared("slots", i32, {48});
  w.if_(t < 48, [&] { w.store(slots, {t}, t * t + group); });
  w.barrier();
  const auto partner = [](int g, int at) { return at < 48 ? (47 - at) * (47 - at) + g : untouched; };
  const Tensor partners = w.expect("partners", {i32, {3, 64}}, partner);
  w.if_(t < 48, [&] { w.store(partners, {group, t}, w.load(slots, {47 - t})); });

  const Tensor tree = w.shared("tree", f32, {64});
  w.store(tree, {t}, t + 1);
  w.for_(0, 6, [&](const Tile& level) {
    w.barrier();
    const Tile step = 1 << level;
    w.if_(t % (2 * step) == 0, [&] { w.store(tree, {t}, w.load(tree, {t}) + w.load(tree, {t + step})); });
  });
  const Tensor counts = w.shared("counts", u32, {5});
  w.store(counts, {w.span(0, 5)}, 0);
  w.barrier();
  w.atomic(Atomic::add, counts, {t % 5}, 1);
  w.barrier();
  w.store(w.expect("total", {f32, {3}}, 2080), {group}, w.load(tree, {0}));
  w.store(w.expect("counts", {u32, {3, 5}}, [](int, int at) { return at < 4 ? 13 : 12; }),
          {group, w.span(0, 5)}, w.load(counts, {w.span(0, 5)}));
  w.check();
}

void check_shuffles(OnDevice& test, int threads, const std::vector<int>& widths) {
  Probe w(test, {.threads = threads});
  const Tile t = w.thread_id();
  for (const DType dtype : {u8, f16, f64}) {
    const Input x = w.given("x", {dtype, {threads, 2}}, 0, 255);
    const Span pair = w.span(0, 2);
    const Tile own = w.gather(x, {t, local(pair)});
    for (const int width : widths) {
      const auto previous = [=](int at, int j) {
        return x(at / width * width + (at + width - 1) % width, j);
      };
      w.scatter(w.expect("rotated", {dtype, {threads, 2}}, previous), {t, local(pair)},
                shuffle(own, t - 1, width));
    }
  }
  Tile sum = t;
  for (int mask = 1; mask < 16; mask *= 2) sum = sum + shuffle_xor(sum, mask);
  w.store(w.expect("butterfly", {i32, {threads}}, [](int at) { return at / 16 * 256 + 120; }), {t}, sum);
  w.check();
}

TEST_P(Threads, Shuffle) { check_shuffles(*this, 64, {8, 64}); }
TEST_P(Threads, ShuffleInAnOddGroup) { check_shuffles(*this, 48, {3}); }

TEST_P(Threads, SubgroupsCanBeSwitchedOff) {
  if (target().subgroup_size == 1) GTEST_SKIP() << "this device has no subgroups that ckw uses";
  for (const bool subgroups : {true, false}) {
    Target chosen = target();
    if (!subgroups) chosen.subgroup_size = 1;
    KernelWriter w("sum", chosen, {.threads = 64});
    w.store(w.output("y", {i32, {}}), {}, reduce_sum(w.span(1, 64), 0));
    const Kernel kernel = w.finish();
    const char* shuffle =
        target().language == Language::cuda ? "__shfl_xor_sync(" : "intel_sub_group_shuffle";
    EXPECT_EQ(kernel.source.find(shuffle) != std::string::npos, subgroups);
    Array y(i32, {});
    run(kernel, {y});
    EXPECT_TRUE(equals(y, {64 * 65 / 2}));
  }
}

/// Past 48 KiB, CUDA needs an opt-in for each kernel, which another's launch must not lower.
TEST_P(Threads, SharedArraysOfAnySizeRunSideBySide) {
  // y += the size of the array, by way of its last word.
  const auto through_last_of = [&](int words) {
    KernelWriter w("last", target(), {.threads = 32});
    const Tensor array = w.shared("array", i32, {words});
    const Span end = w.span(std::max(words - 32, 0), std::min(words, 32));
    w.store(array, {end}, end + 1);
    const Tensor y = w.inout("y", {i32, {}});
    w.store(y, {}, w.load(y, {}) + w.load(array, {words - 1}));
    Program program = build(w.finish());
    EXPECT_TRUE(words == 1 || program.kernel().shared_bytes == 4 * words);
    return program;
  };
  const auto most = static_cast<int>(target().max_shared_bytes / 4);
  constexpr int free_words = 48 * 1024 / 4;
  std::map<int, Program> programs;
  for (const int words : std::set{1, std::min(free_words, most), std::min(free_words + 1, most), most})
    programs.emplace(words, through_last_of(words));

  // Oclgrind's queues are not thread-safe.
  const bool is_oclgrind = GetParam().kind == Rig::Kind::oclgrind;
  const int turns = is_oclgrind ? 3 : 100;
  const auto launch_often = [&](const Program& program) {
    const TensorView y = device().tensor(i32, {}, std::array{0});
    for (int turn = 0; turn < turns; ++turn) program.launch({y});
    return y.download<int>()[0];
  };
  std::map<int, std::future<int>> results;
  for (const auto& [words, program] : programs)
    results[words] =
        std::async(is_oclgrind ? std::launch::deferred : std::launch::async, launch_often, program);
  for (auto& [words, result] : results) EXPECT_EQ(result.get(), turns * words);
}

TEST_P(Threads, TakeTilesApartAndAssembleThem) {
  Probe w(*this, {.threads = 48});
  const Input x = w.given("x", {i32, {"m", 24}});
  const Span m = w.span(0, 8, x.dim(0));
  const Span n = w.span(0, 24);
  const Tile t = w.thread_id();
  const auto value = [&](int i, int j) { return i < w.size("m") ? x(i, j) : 0; };

  const Distribution blocks{.threads = {4, 6}, .run = {1, 2}};
  const Tile piece = local(w.load(x, {m, n}), blocks);
  EXPECT_EQ(piece.shape(), (Shape{2, 4}));
  w.store(w.expect("last", {i32, {48}}, [&](int at) { return value(at / 6 % 4 + 4, at % 6 * 2 + 13); }), {t},
          at(piece, {1, 3}));
  const Tile marked = assemble(piece * 100 + t % 24, blocks);
  const auto mark = [&](int i, int j) { return value(i, j) * 100 + i % 4 * 6 + j / 2 % 6; };
  w.store(w.expect("marked", {i32, {"m", 24}}, mark), {m, n}, marked);

  const Tile dealt_again = local(marked, {.threads = {2, 24}});
  w.store(w.expect("again", {i32, {48}}, [&](int at) { return mark(at / 24 + 2, at % 24); }), {t},
          at(dealt_again, {1, 0}));
  const Tile sums = local(reduce_sum(marked, 1));
  w.store(w.expect("whole", {i32, {48}}, [&] { return sum_over(0, 24, [&](int j) { return mark(5, j); }); }),
          {t}, at(sums, {5, 0}));
  w.store(w.expect("series", {i32, {}}, 1176), {}, reduce_sum(assemble(t + 1, {.threads = {48}}), 0));
  for (const int rows : {3, 8}) w.check({{"m", rows}});
}

}  // namespace
}  // namespace ckw::test
