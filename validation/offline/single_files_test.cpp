// Everything that overwrites one file, under faults and through links, pipes and descriptors.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "faults.h"
#include "scratch.h"

namespace ckw::test {
namespace {

/// Saves more than the small disk of `with_small_disk` takes.
struct Saver {
  std::string name;
  std::function<void(const std::string& path)> save;
};

void PrintTo(const Saver& saver, std::ostream* out) { *out << saver.name; }

NpyArray zeros(DType dtype) {
  const TensorDesc desc(dtype, {30000});
  return {desc, std::vector<std::byte>(desc.end_byte())};
}

graph::Graph adding(const std::string& input, std::int64_t count) {
  const graph::Graph g;
  g.output("y", g.input(input, f32, {count}) + g.constant(f32, {count}, small_integers(count, 1)));
  return g;
}

const std::vector<Saver> savers{
    {"write_npy", [](const std::string& path) { write_npy(path, zeros(u8).desc, zeros(u8).bytes); }},
    {"save_npy", [](const std::string& path) { offline::save_npy(path, zeros(u8)); }},
    {"save_text", [](const std::string& path) { offline::save_text(path, std::string(30000, 't')); }},
    {"write_graph",
     [](const std::string& path) { offline::write_graph(path, adding(std::string(15000, 'x'), 2)); }},
};

// NOLINTNEXTLINE(misc-multiple-inheritance): this is how GoogleTest gives a fixture a parameter.
class SingleFile : public InScratch, public testing::WithParamInterface<Saver> {
 protected:
  SingleFile() {
    save("fresh");
    fresh = read("fresh");
    write("real/file", "old");
    fs::create_directory("links");
    fs::create_symlink("../real/file", "links/near");
    fs::create_symlink("links/near", "far");
  }

  static void save(const std::string& path) { GetParam().save(path); }

  std::string fresh;
};

INSTANTIATE_TEST_SUITE_P(, SingleFile, testing::ValuesIn(savers), testing::PrintToStringParamName());

TEST_P(SingleFile, StaysAsItWasOnAFullDisk) {
  const auto before = tree(".");
  for (const std::string path : {"real/file", "far", "new"}) {
    const auto fails = [&] {
      return static_cast<bool>(refuses([&] { save(path); }, path + ": cannot write it: File too large"));
    };
    EXPECT_EQ(with_small_disk(false, fails), 0) << path;
    EXPECT_TRUE(tree(".") == before) << path;
  }
}

TEST_P(SingleFile, IsOldOrNewWhereverAKillComes) {
  int kills = 0;
  for (; kill_before_call(kills, [] { save("far"); }); ++kills) {
    const std::string now = read("real/file");
    EXPECT_TRUE(now == "old" || now == fresh) << "killed before call " << kills;
    write("real/file", "old");
  }
  EXPECT_GT(kills, 3);
  EXPECT_TRUE(read("real/file") == fresh);
}

TEST_P(SingleFile, KeepsItsLinksAndPermissions) {
  constexpr fs::perms shared_with_group{0660};
  fs::permissions("real/file", shared_with_group);
  fs::create_symlink("real/missing", "dangling");
  for (const char* link : {"far", "dangling"}) {
    save(link);
    EXPECT_TRUE(fs::is_symlink(link) && read(link) == fresh) << link;
  }
  EXPECT_EQ(fs::status("real/file").permissions(), shared_with_group);
  EXPECT_EQ(tree("real").size(), 2);

  fs::create_symlink("loop", "loop");
  EXPECT_TRUE(refuses([] { save("loop"); }, "loop: cannot open it: Too many levels"));
  EXPECT_TRUE(refuses([] { save("real"); }, "real: cannot open it: Is a directory"));
}

TEST_P(SingleFile, GoesIntoAPipeOrAnOpenFile) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  // With both ends open nothing waits, as the pipe holds all of it.
  const int held = open("pipe", O_RDWR);
  const int reading = open("pipe", O_RDONLY);
  save("pipe");
  close(held);
  std::string piped(2 * fresh.size(), '\0');
  piped.resize(::read(reading, piped.data(), piped.size()));
  close(reading);
  EXPECT_TRUE(fs::is_fifo("pipe") && piped == fresh);

  const int descriptor = open("real/file", O_RDONLY);
  const std::string path = fmt::format("/dev/fd/{}", descriptor);
  save(path);
  EXPECT_TRUE(read(path) == fresh);
  close(descriptor);
}

TEST_P(SingleFile, IsWrittenIfAndOnlyIfItIsWritable) {
  write("links/protected", "old");
  write("sticky/file", "old");
  for (const auto& [path, mode] : {std::pair(".", 0755),
                                   {"real", 0555},
                                   {"real/file", 0666},
                                   {"links", 0777},
                                   {"links/protected", 0444},
                                   {"sticky", 01777},
                                   {"sticky/file", 0666}}) {
    fs::permissions(path, static_cast<fs::perms>(mode));
  }
  EXPECT_TRUE(as_plain_user([] {
    save("real/file");
    save("sticky/file");
    return static_cast<bool>(refuses([] { save("links/protected"); }, "Permission denied"));
  }));
  EXPECT_TRUE(read("real/file") == fresh && read("sticky/file") == fresh);
  EXPECT_EQ(read("links/protected"), "old");
  fs::permissions("real", fs::perms::owner_all);
}

using GraphWithConstants = InScratch;

TEST_F(GraphWithConstants, CanBeReadWhereverItWasWritten) {
  const graph::Graph graph = adding("x", 100);
  fs::create_directory("real");
  fs::create_symlink("real/g.json", "link.json");
  offline::write_graph("link.json", graph);
  const int descriptor = open("open.json", O_WRONLY | O_CREAT, 0600);
  offline::write_graph(fmt::format("/dev/fd/{}", descriptor), graph);
  close(descriptor);
  for (const char* path : {"link.json", "real/g.json", "open.json"})
    EXPECT_EQ(offline::print_graph(offline::read_graph(path)), offline::print_graph(graph)) << path;
}

TEST_F(GraphWithConstants, StaysAsItWasIfAConstantFillsTheDisk) {
  offline::write_graph("g.json", adding("x", 100));
  const auto before = tree(".");
  const auto fails = [] {
    return static_cast<bool>(
        refuses([] { offline::write_graph("g.json", adding("x", 9000)); }, "File too large"));
  };
  EXPECT_EQ(with_small_disk(false, fails), 0);
  EXPECT_TRUE(tree(".") == before);
}

}  // namespace
}  // namespace ckw::test
