// The tuner. Its candidates differ a thousandfold in work, so that no test depends on the clock's noise.
#include "ckw/runtime/tuner.h"

#include <gmock/gmock.h>

#include <csignal>

#include "ckw/ckw.h"
#include "runtime/cache/store.h"
#include "support/caches.h"

namespace ckw::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Tuner = WithCache;
INSTANTIATE_TEST_SUITE_P(, Tuner, each_back_end(), device_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Tuner);

enum Variant : std::uint8_t {
  slow,
  off_by_a_little,
  skips_an_element,
  too_large,
  rejected,
  fast,
  needs_more
};
constexpr int length = 32;

/// y = 2 x + 2 and total += x.
Kernel write_form(const Target& target, int form) {
  KernelWriter w("forms", target, {.threads = form == too_large ? 1 << 20 : 0});
  const Tensor x = w.input("x", {f32, {"n"}});
  const Tensor y = w.output("y", {f32, {"n"}});
  const Tensor total = w.inout("total", {f32, {"n"}});
  if (form == needs_more) w.require(x.dim(0) > length, "x is long");
  const Span i = w.grid(x.dim(0), length);
  const Tile value = w.load(x, {i});
  Tile doubled = 2 * value + (form == off_by_a_little ? 2.002 : 2);
  if (form == slow) {
    // It converges to the same, but for rounding.
    const Var sum = w.var("sum", value);
    w.for_(0, target.cpu ? 1000000 : 20000, [&](const Tile&) { sum.set(sum * 0.5 + (value + 1)); });
    doubled = sum;
  }
  w.store(y, {i}, doubled, {.mask = index(i) != (form == skips_an_element ? 5 : -1)});
  w.store(total, {i}, w.load(total, {i}) + value);
  Kernel kernel = w.finish();
  if (form == rejected) kernel.source += "\n#error planted\n";
  return kernel;
}

/// The first is the initial one.
Tunable forms(const Target& target, const std::vector<int>& values) {
  return {.key = "forms",
          .space = {.values = {{"form", values}}, .initial = {{"form", values[0]}}},
          .generate = [target](const Config& config) { return write_form(target, config.at("form")); }};
}

TuneOptions unhurried() { return {.budget_seconds = 1e6, .dims = {{"n", length}}}; }

std::vector<int> forms_tried(const TuneResult& result) {
  std::vector<int> tried;
  tried.reserve(result.trials.size());
  for (const Trial& trial : result.trials) tried.push_back(trial.config.at("form"));
  return tried;
}

TEST_P(Tuner, PicksTheFastestRightConfigAndLeavesTheArgumentsAlone) {
  const Device own = reopen();
  const Tunable tunable =
      forms(target(), {slow, off_by_a_little, skips_an_element, too_large, rejected, fast, needs_more});
  const TensorView x = own.tensor(f32, {length}, std::vector(length, 0.25F));
  // It already holds the answer, which must not hide the element that is skipped.
  const TensorView y = own.tensor(f32, {length}, std::vector(length, 2.5F));
  const TensorView total = own.tensor(f32, {length}, std::vector(length, 7.0F));
  const TuneResult result = tune(own, tunable, {x, y, total}, unhurried());

  std::vector<Trial::Outcome> outcomes;
  outcomes.reserve(result.trials.size());
  for (const Trial& trial : result.trials) outcomes.push_back(trial.outcome);
  ASSERT_THAT(outcomes, ElementsAre(Trial::Outcome::timed, Trial::Outcome::wrong, Trial::Outcome::wrong,
                                    Trial::Outcome::does_not_fit, Trial::Outcome::failed,
                                    Trial::Outcome::timed, Trial::Outcome::does_not_fit));
  EXPECT_THAT(result.trials[2].reason, HasSubstr("in y, element 5"));
  EXPECT_EQ(result.config.at("form"), fast);
  EXPECT_TRUE(result.complete);
  EXPECT_THAT(y.download<float>(), testing::Each(2.5F));
  EXPECT_THAT(total.download<float>(), testing::Each(7.0F));
  EXPECT_EQ(own.cache().status().binaries, 1);

  // Another machine of the same kind takes the result, but not for another target.
  const Device other = reopen("other");
  EXPECT_EQ(tuned_kernel(other, tunable).source, write_form(target(), slow).source);
  EXPECT_EQ(other.cache().merge_tuning(own.cache().export_tuning()), 1);
  EXPECT_EQ(tuned_kernel(other, tunable).source, write_form(target(), fast).source);
  EXPECT_EQ(tuned_kernel(other, forms(target(), {slow, too_large})).source,
            write_form(target(), slow).source);
  Target smaller = target();
  smaller.max_shared_bytes /= 2;
  EXPECT_FALSE(tuned_config(other, smaller, "forms"));
}

TEST_P(Tuner, ResumesAfterAKillAStopAndASpentBudget) {
  const Tunable tunable = forms(target(), {slow, fast, too_large, skips_an_element, needs_more});
  TuneOptions options = unhurried();
  options.progress = [](const TuneResult& so_far) {
    if (so_far.trials.size() == 2) raise(SIGKILL);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(tune(reopen(), tunable, options), testing::KilledBySignal(SIGKILL), "");
  const Device own = reopen();
  EXPECT_EQ(tuned_config(own, target(), "forms"), (Config{{"form", fast}}));

  std::atomic<bool> stop = false;
  options.stop = &stop;
  options.progress = [&](const TuneResult&) { stop = true; };
  const TuneResult stopped = tune(own, tunable, options);
  EXPECT_THAT(forms_tried(stopped), ElementsAre(too_large));
  EXPECT_FALSE(stopped.complete);

  options = unhurried();
  options.budget_seconds = 0;
  EXPECT_THAT(forms_tried(tune(own, tunable, options)), ElementsAre());
  const TuneResult rest = tune(own, tunable, unhurried());
  EXPECT_THAT(forms_tried(rest), ElementsAre(skips_an_element, needs_more));
  EXPECT_TRUE(rest.complete);
  EXPECT_EQ(rest.config.at("form"), fast);

  // In another space the search starts anew, with the stored config first.
  EXPECT_THAT(forms_tried(tune(own, forms(target(), {slow, too_large, fast}), unhurried())),
              ElementsAre(slow, fast, too_large));
}

TEST_P(Tuner, TakesAToleranceButNoReferenceOfNaN) {
  const Tunable tunable = forms(target(), {fast, off_by_a_little});
  const Device own = reopen();
  TuneOptions options = unhurried();
  options.tolerance = 0.01;
  EXPECT_EQ(tune(own, tunable, options).trials.at(1).outcome, Trial::Outcome::timed);
  const TensorView x = own.tensor(f32, {length}, std::vector(length, std::nanf("")));
  EXPECT_THAT(tune(own, tunable, {x, x, own.tensor(f32, {length})}, unhurried()).trials.at(1).reason,
              HasSubstr("only NaN"));
}

TEST_P(Tuner, CopiesTheSamplesOfABatch) {
  const Tunable tunable = make_tunable("ragged", [&](const Chooser& choose) {
    KernelWriter w("ragged", target());
    const Batch samples = w.inout_batch("x", {i32, {dynamic()}});
    const Tensor x = samples[w.grid_samples(samples)];
    const Span i = w.grid(x.dim(0), length);
    w.store(x, {i}, w.load(x, {i}) + choose({"step", 1, {2}}));
    return w.finish();
  });
  const Device own = reopen();
  const TensorBatch batch = TensorBatch::allocate(own, {{i32, {0}}, {i32, {2}}});
  batch.at(1).upload(std::vector{4, 5});
  EXPECT_EQ(tune(own, tunable, {batch}, unhurried()).trials.at(1).outcome, Trial::Outcome::wrong);
  EXPECT_THAT(batch.at(1).download<int>(), ElementsAre(4, 5));
}

TEST_P(Tuner, RefusesWhatItCannotTune) {
  const Device own = reopen();
  const auto rejects = [&](const std::function<void(Tunable&, TuneOptions&)>& change, const char* text) {
    Tunable tunable = forms(target(), {fast, slow});
    TuneOptions options = unhurried();
    change(tunable, options);
    return refuses([&] { tune(own, tunable, options); }, text);
  };
  EXPECT_TRUE(rejects([](Tunable& t, TuneOptions&) { t.key = ""; }, "needs a key"));
  EXPECT_TRUE(rejects([](Tunable& t, TuneOptions&) { t.space.initial["form"] = 99; },
                      "one of that setting's values"));
  EXPECT_TRUE(rejects([](Tunable& t, TuneOptions&) { t.space.initial["shape"] = 1; }, "lists no values"));
  EXPECT_TRUE(rejects([](Tunable& t, TuneOptions&) { t.space.values["form"].push_back(fast); }, "twice"));
  EXPECT_TRUE(rejects([](Tunable&, TuneOptions& o) { o.dims.clear(); }, "needs a size for n"));
  EXPECT_TRUE(rejects([](Tunable&, TuneOptions& o) { o.budget_seconds = -1; }, "budget_seconds"));
  EXPECT_TRUE(
      refuses([&] { tune(own, forms(target(), {fast}), {1, 2}, unhurried()); }, "expected 3 arguments"));
}

std::vector<Tunable> operators(const Target& target) {
  const auto matmul = [target](const Chooser& choose) {
    KernelWriter w("matmul", target);
    const Tensor a = w.input("a", {f32, {50, 36}});
    const Tensor b = w.input("b", {f32, {36, 40}});
    ops::batched_matmul(w, a, b, ops::into(w, w.output("y", {f32, {50, 40}})), {.choose = choose});
    return w.finish();
  };
  const auto convolution = [target](const Chooser& choose) {
    KernelWriter w("convolution", target);
    const Tensor x = w.input("x", {f32, {1, 20, 30}});
    const Tensor weights = w.input("weights", {f32, {20, 20, 2}});
    ops::convolution(w, x, weights, w.output("y", {f32, {1, 20, 29}}), {.choose = choose});
    return w.finish();
  };
  const auto attention = [target](const Chooser& choose) {
    KernelWriter w("attention", target);
    const Tensor x = w.input("x", {f32, {1, 1, 70, 8}});
    ops::attention(w, x, x, x, ops::into(w, w.output("y", x.spec())), {.choose = choose});
    return w.finish();
  };
  return {make_tunable("matmul", matmul), make_tunable("convolution", convolution),
          make_tunable("attention", attention)};
}

TEST_P(Tuner, FindsOtherTileSizesOfEachOperatorRight) {
  const Device own = reopen();
  own.set_cache(Cache::none());
  for (Tunable tunable : operators(target())) {
    // Only the farthest corner of the space, to keep the builds few.
    Config corner;
    for (const auto& [name, values] : tunable.space.values) corner[name] = values.front();
    const std::array kernels{tunable.generate(tunable.space.initial), tunable.generate(corner)};
    EXPECT_NE(kernels[0].source, kernels[1].source) << tunable.key;
    tunable.space = {.values = {{"corner", {0, 1}}}, .initial = {{"corner", 0}}};
    tunable.generate = [&](const Config& config) { return kernels.at(config.at("corner")); };
    const Trial trial = tune(own, tunable, unhurried()).trials.at(1);
    EXPECT_EQ(trial.outcome, Trial::Outcome::timed) << tunable.key << ": " << trial.reason;
  }
}

TEST_P(Tuner, TunesAGraphWhoseNextCompileUsesTheResult) {
  constexpr int width = 40;
  const graph::Graph net;
  const graph::Value x = net.input("x", f32, {"rows", width});
  net.output("y", graph::relu(graph::matmul(x, net.input("w", f32, {width, width}))));
  const graph::CompileOptions compiling{.target = target()};
  const Device own = reopen();
  std::atomic<bool> stop = false;
  TuneOptions options{.budget_seconds = 1e6, .stop = &stop};
  options.progress = [&](const TuneResult& so_far) { stop = so_far.trials.size() == 2; };
  EXPECT_TRUE(refuses([&] { graph::tune(net, own, options, compiling); }, "rows"));
  options.dims = {{"rows", 9}};
  const std::vector<TuneResult> results = graph::tune(net, own, options, compiling);
  ASSERT_EQ(results.size(), 1);
  const Trial second = results[0].trials.at(1);
  EXPECT_EQ(second.outcome, Trial::Outcome::timed) << second.reason;
  EXPECT_EQ(tuned_config(own, target(), results[0].key), results[0].config);

  // As if the second had won, whatever the clock said.
  own.cache().store().tuning.put(
      {.key = backend::TuningKey::of(results[0].key, own, target()), .config = second.config});
  const graph::Executable tuned = graph::compile(net, own, compiling);
  EXPECT_NE(tuned.plan().kernels.at(0).source, graph::plan(net, target()).kernels.at(0).source);
  const TensorView halves = own.tensor(f32, {width, width}, std::vector(std::size_t{width} * width, 0.5F));
  EXPECT_THAT(tuned({halves, halves})[0].download<float>(), testing::Each(width / 4));
}

}  // namespace
}  // namespace ckw::test
