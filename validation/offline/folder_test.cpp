// Generating folders safely, and loading them into the runtime.
#include <sys/stat.h>
#include <sys/wait.h>

#include <thread>

#include "ckw/ckw.h"
#include "ckw/runtime/executable.h"
#include "faults.h"
#include "scratch.h"

namespace ckw::test {
namespace {

using namespace offline;
using Folder = InScratch;

const Target& cpu() {
  static const Target target = Target::named("opencl-cpu");
  return target;
}

Kernel scaling(const std::string& name, int factor, const Target& target = cpu()) {
  KernelWriter w(name, target);
  const Tensor x = w.input("x", {f32, {"n"}}), y = w.output("y", {f32, {"n"}});
  const Span i = w.grid(y.dim(0));
  w.store(y, {i}, w.load(x, {i}) * factor);
  return w.finish();
}

TEST_F(Folder, LoadsAPlanThatRuns) {
  const TwoLayers layers;
  generate("out", graph::plan(layers.graph(), cpu()));
  const Device device = Device::open("opencl:");
  const graph::Executable executable(device, load_plan("out"));
  const std::vector<float> x = small_integers(5 * TwoLayers::inputs, 4);
  const std::vector<TensorView> results = executable({device.tensor(f32, {5, TwoLayers::inputs}, x)});
  EXPECT_EQ(results[0].download<float>(), layers.y(x));
  EXPECT_EQ(results[1].download<float>(), layers.totals(x));
  EXPECT_TRUE(refuses([&] { generate("again", executable.plan()); }, "lacks the bytes of the constant"));
}

TEST_F(Folder, LoadsKernelsThatRunAfterGitAndAFormatterHaveBeenAtIt) {
  generate("out", {scaling("twice", 2), scaling("Twice", 3)});
  write("out/manifest.json",
        replaced(read("out/manifest.json"), "\"format\": \"ckw manifest\",\n  \"version\": 1,",
                 "\"version\":1,\r\n\t\"format\":\"ckw manifest\","));
  write("out/twice.cl", replaced(read("out/twice.cl"), "\n", "\r\n"));
  const Device device = Device::open("opencl:");
  const std::vector<Program> programs = device.build(load_kernels("out"));
  const TensorView x = device.tensor(f32, {2}, std::vector{1, 2});
  for (const Program& program : programs) program.launch({x, x});
  EXPECT_EQ(x.download<float>(), (std::vector<float>{6, 12}));
  EXPECT_TRUE(refuses([] { static_cast<void>(load_plan("out")); }, "holds kernels alone"));
}

TEST_F(Folder, IsTheSameEachTimeAndAfterLoading) {
  for (const std::string& name : Target::names()) {
    generate("a", graph::plan(TwoLayers().graph(), Target::named(name)));
    generate("deep/down/b/", graph::plan(TwoLayers().graph(), Target::named(name)));
    generate("c", load_plan("a"));
    EXPECT_TRUE(succeeds("diff -r a deep/down/b && diff -r a c")) << name;
  }
}

TEST_F(Folder, RefusesKernelsThatDoNotGoTogether) {
  EXPECT_TRUE(refuses([] { generate("out", std::vector<Kernel>()); }, "no kernels"));
  EXPECT_TRUE(
      refuses([] { generate("out", {scaling("a", 2), scaling("a", 3)}); }, "two kernels are named a"));
  EXPECT_TRUE(refuses([] { generate("out", {scaling("a", 2), scaling("b", 2, Target::named("cuda-sm80"))}); },
                      "a folder is for one target"));
  EXPECT_TRUE(tree(".").empty());
}

TEST_F(Folder, HoldsARaggedBatchOnlyWithoutALauncher) {
  KernelWriter w("each", cpu());
  const Batch ys = w.output_batch("ys", {f32, {"n"}});
  const Tensor y = ys[w.grid_samples(ys)];
  w.store(y, {w.grid(y.dim(0))}, 1);
  const std::vector kernels{w.finish()};
  EXPECT_TRUE(refuses([&] { generate("out", kernels); }, "its parameter 'ys' is a ragged batch"));
  generate("out", kernels, {.launcher = false});
  const Kernel loaded = load_kernels("out")[0];
  EXPECT_TRUE(loaded.per_sample && loaded.parameters[0].batch && loaded.source == kernels[0].source);
}

TEST_F(Folder, RefusesEveryChangedNumberAndLetterOfAManifest) {
  generate("out", graph::plan(TwoLayers().graph(), Target::named("cuda-sm90a")), {.launcher = false});
  const std::map<std::string, std::string> files = tree("out");
  const ManifestText options{
      .load = [&](const std::string& name) { return files.contains(name) ? files.at(name) : ""; }};
  const std::string& text = files.at("manifest.json");
  EXPECT_TRUE(parse_manifest(text, options).has_graph);
  int tried = 0;
  for (std::size_t at = 0; at < text.size(); at += text.size() / 200) {
    if (std::isalnum(text[at]) == 0) continue;
    std::string edited = text;
    edited[at] = text[at] == '7' ? '1' : '7';
    EXPECT_TRUE(refuses([&] { static_cast<void>(parse_manifest(edited, options)); }, "manifest.json:")) << at;
    ++tried;
  }
  EXPECT_GT(tried, 50);
}

TEST_F(Folder, SaysWhatIsDamaged) {
  generate("good", graph::plan(TwoLayers().graph(), cpu()));
  const std::string source = load_kernels("good")[0].entry + ".cl";
  const std::vector<std::array<std::string, 4>> cases{
      {"manifest.json", R"("version": 1)", R"("version": 2)", "the file has version 2"},
      {"manifest.json", R"("threads": 1)", R"("threads": 2)", "the manifest was edited or damaged"},
      {"manifest.json", R"("kernel": 0)", R"("kernel": 99)", "there is no kernel 99"},
      {"manifest.json", R"("holds": ")", R"("holds": "add )", "'add' lacks an operand"},
      {"manifest.json", R"("holds": ")", R"("holds": "dim(77,0) 1 add" , "x": ")",
       "there is no parameter 77"},
      {"manifest.json", R"("model.h")", R"("../model.h")", "this is not the name of a file"},
      {source, "void", "void ", source + " was edited or damaged"},
      {"constants.bin", "", "x", "constants.bin was edited or damaged"},
  };
  for (const auto& [file, from, to, message] : cases) {
    fs::copy("good", "bad", fs::copy_options::overwrite_existing | fs::copy_options::recursive);
    write("bad/" + file, replaced(read("bad/" + file), from, to));
    EXPECT_TRUE(refuses([] { static_cast<void>(load_plan("bad")); }, message)) << to;
  }
  fs::remove("good/" + source);
  EXPECT_TRUE(refuses([] { static_cast<void>(load_plan("good")); }, source + ": cannot open it"));
}

TEST_F(Folder, ReplacesItsOwnFilesAndNoOthers) {
  // A folder inside it, and being the current one, each keep it from changing places as a whole.
  for (const auto& [folder, own] :
       {std::pair{"a", "a/notes.txt"}, {"b", "b/src/main.c"}, {".", "./notes.txt"}}) {
    const fs::path path = folder;
    write(own, "mine");
    generate(folder, {scaling("old", 2), scaling("edited", 2), scaling("kept", 2)});
    write(path / "edited.cl", "my changes");
    generate(folder, {scaling("kept", 3)});
    EXPECT_EQ(read(own), "mine");
    EXPECT_EQ(read(path / "edited.cl"), "my changes");
    EXPECT_FALSE(fs::exists(path / "old.cl"));
    EXPECT_EQ(load_kernels(folder)[0].source, scaling("kept", 3).source);
  }
  for (const auto& [name, content] : tree(".")) EXPECT_THAT(name, testing::Not(HasSubstr("partial")));
}

TEST_F(Folder, IsReplacedInOneStep) {
  const auto identity = [] {
    struct stat about{};
    stat("out", &about);
    return about.st_ino;
  };
  generate("out", {scaling("old", 2)});
  write("out/notes.txt", "mine");
  fs::permissions("out", fs::perms::owner_all);
  const auto before = identity();
  generate("out", {scaling("fresh", 2)});
  EXPECT_NE(identity(), before);
  EXPECT_EQ(fs::status("out").permissions(), fs::perms::owner_all);
}

TEST_F(Folder, OverwritesNothingOfTheUsers) {
  write("a/model.c", "mine");
  write("b/manifest.json", R"({"name": "my web page"})");
  write("c", "a file");
  const auto before = tree(".");
  EXPECT_TRUE(refuses([] { generate("a", {scaling("k", 2)}); }, "model.c was not written by ckw"));
  EXPECT_TRUE(refuses([] { generate("b", {scaling("k", 2)}); }, "it is not a manifest of ckw"));
  EXPECT_TRUE(refuses([] { generate("c", {scaling("k", 2)}); }, "Not a directory"));
  EXPECT_EQ(tree("."), before);
}

TEST_F(Folder, SurvivesAFullDiskAndAKill) {
  const std::vector fresh{scaling("fresh", 3)};
  generate("out", {scaling("old", 2)});
  write("out/notes.txt", "mine");
  const auto before = tree("."), folder = tree("out");
  for (const char* name : {"out", "new"}) {
    const auto fails = [&] {
      return static_cast<bool>(refuses([&] { generate(name, fresh); }, "cannot write it"));
    };
    EXPECT_EQ(with_small_disk(false, fails), 0);
    EXPECT_TRUE(tree(".") == before);
  }
  for (const char* name : {"out", "new"})
    EXPECT_TRUE(WIFSIGNALED(with_small_disk(true, [&] { return generate(name, fresh).empty(); })));
  EXPECT_TRUE(tree("out") == folder);
  EXPECT_FALSE(fs::exists("new"));

  for (const char* name : {"out", "new"}) generate(name, fresh);
  EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 2) << "what the kill left is cleared";
  EXPECT_EQ(read("out/notes.txt"), "mine");
}

/// A generated folder with a file of the user's, and what it becomes.
struct Regeneration {
  explicit Regeneration(std::string users_file) : own(std::move(users_file)) {
    reset();
    before = tree("work/out");
    run();
    after = tree("work/out");
    everything = tree("work");
  }

  void reset() const {
    fs::remove_all("work");
    generate("work/out", old);
    write("work/out/" + own, "mine");
  }
  void run() const { generate("work/out", fresh); }
  [[nodiscard]] bool killed_before_call(int number) const {
    reset();
    return kill_before_call(number, [&] { run(); });
  }

  std::string own;
  std::vector<Kernel> old{scaling("old", 2), scaling("kept", 2)};
  std::vector<Kernel> fresh{scaling("fresh", 3), scaling("kept", 3)};
  std::map<std::string, std::string> before, after, everything;
};

TEST_F(Folder, IsOldOrNewWhereverAKillComes) {
  const Regeneration job("notes.txt");
  int still_old = 0, already_new = 0;
  for (int call = 0; job.killed_before_call(call); ++call) {
    const auto left = tree("work/out");
    EXPECT_TRUE(left == job.before || left == job.after) << "killed before call " << call;
    ++(left == job.before ? still_old : already_new);
    job.run();
    EXPECT_TRUE(tree("work") == job.everything) << "killed before call " << call;
  }
  EXPECT_GT(still_old, 2 * std::ssize(job.after));
  EXPECT_GT(already_new, 0);
}

TEST_F(Folder, ThatCannotChangePlacesIsNeverLoadedHalfDoneAndIsRepaired) {
  const Regeneration job("src/main.c");
  int refusals = 0;
  for (int call = 0; job.killed_before_call(call); ++call) {
    try {
      const std::vector<Kernel> loaded = load_kernels("work/out");
      const std::vector<Kernel>& whole = loaded[0].entry == "old" ? job.old : job.fresh;
      EXPECT_TRUE(std::ranges::equal(loaded, whole, {}, &Kernel::source, &Kernel::source)) << call;
    } catch (const Error&) {
      ++refusals;
    }
    job.run();
    EXPECT_TRUE(tree("work") == job.everything) << "killed before call " << call;
  }
  EXPECT_GT(refusals, 0);
}

TEST_F(Folder, StaysWholeWhenSeveralWriteAtOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([kernel = scaling("k" + std::to_string(i), i)] {
      for (int round = 0; round < 5; ++round) generate("out", {kernel});
    });
  }
  threads.clear();
  EXPECT_EQ(load_kernels("out").size(), 1);
  EXPECT_EQ(tree(".").size(), 7) << "the folder, its manifest, a source and the launcher's four files";
}

}  // namespace
}  // namespace ckw::test
