#include "ckw/npy.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/refusal.h"

namespace ckw::test {
namespace {

using namespace std::string_literals;

class Npy : public testing::Test {
 public:
  ~Npy() override { std::filesystem::remove(path); }

  NpyArray read_raw(const std::string& contents) const {
    std::ofstream(path, std::ios::binary) << contents;
    return read_npy(path);
  }

  NpyArray read(const std::string& header, const std::string& data, char version = 1) const {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return read_raw("\x93NUMPY"s + version + '\0' + length + header + data);
  }

  static std::string header(const std::string& descr, const std::string& shape, bool fortran = false) {
    return "{'descr': " + descr + ", 'fortran_order': " + (fortran ? "True" : "False") +
           ", 'shape': " + shape + ", }\n";
  }

  static std::string text(const NpyArray& array) {
    return {reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size()};
  }

  std::string path = testing::TempDir() + "ckw é " + std::to_string(getpid()) + ".npy";
};

TEST_F(Npy, ReadsEveryVersionAndOrder) {
  for (const char version : {'\1', '\2', '\3'}) {
    const NpyArray array = read(header("'>i2'", "(2, 3)", true), "AaDdBbEeCcFf", version);
    EXPECT_EQ(array.desc, TensorDesc(i16, {2, 3}));
    EXPECT_EQ(text(array), "aAbBcCdDeEfF");
  }
  EXPECT_EQ(text(read(R"({"shape":(2L,),"fortran_order":False,"descr":"|b1"})", "\0\7"s)), "\0\1"s);
}

TEST_F(Npy, ReadsScalarsAndEmptyArrays) {
  EXPECT_EQ(read(header("'<f2'", "()"), "ab").desc, TensorDesc(f16, {}));
  EXPECT_EQ(read(header("'<f8'", "(3, 0)", true), "").desc, TensorDesc(f64, {3, 0}));
}

TEST_F(Npy, WritesAViewInRowMajorOrder) {
  const std::string bytes = "adbecf";
  write_npy(path, {u8, {2, 3}, {1, 2}}, std::as_bytes(std::span(bytes)));
  std::ostringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  EXPECT_EQ(file.str(), "\x93NUMPY\1\0v\0{'descr': '|u1', 'fortran_order': False, 'shape': (2, 3), }"s +
                            std::string(58, ' ') + "\nabcdef");
}

TEST_F(Npy, RoundTripsEveryType) {
  const std::array bytes{std::byte{1}, std::byte{}, std::byte{1}, std::byte{1},
                         std::byte{},  std::byte{}, std::byte{1}, std::byte{}};
  for (const DType type : {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64}) {
    const TensorDesc desc(type, {8 / size_of(type)});
    write_npy(path, desc, bytes);
    EXPECT_EQ(read_npy(path).desc, desc);
    EXPECT_EQ(read_npy(path).bytes, std::vector(bytes.begin(), bytes.end()));
  }
  EXPECT_TRUE(refuses([&] { write_npy(path, {bf16, {4}}, bytes); }, "NumPy has no bf16"));
  EXPECT_TRUE(refuses([&] { write_npy(path, {f32, {3}}, bytes); }, "outside its buffer"));
  EXPECT_TRUE(refuses([&] { write_npy(path + "/below.npy", {f32, {2}}, bytes); }, "cannot open it"));
}

TEST_F(Npy, NamesTheFileAndTheFault) {
  const auto rejects = [&](const std::string& text, std::string_view cause) {
    return refuses([&] { read(text, "1234"); }, cause);
  };
  EXPECT_TRUE(refuses([&] { (void)read_npy(path); }, path + ": cannot open it: No such file"));
  EXPECT_TRUE(refuses([&] { (void)read_npy(testing::TempDir()); }, "Is a directory"));
  EXPECT_TRUE(refuses([&] { read_raw("1.0, 2.0, 3.0"); }, "not a .npy file"));
  EXPECT_TRUE(refuses([&] { read_raw("PK\3\4 archive"); }, ".npz"));
  EXPECT_TRUE(refuses([&] { read("{}", "", 4); }, "version 4"));
  EXPECT_TRUE(rejects(header("'<f4'", "(1000000000000,)"), "ends after 4 of the 4000000000000 bytes"));
  EXPECT_TRUE(
      rejects(header("'<f4'", "(4000000000, 4000000000)"), ".npy: tensor f32[4000000000, 4000000000]"));
  EXPECT_TRUE(rejects(header("'<f4'", "(-1,)"), "expected a dim"));
  EXPECT_TRUE(rejects(header("'<c8'", "()"), "its dtype is '<c8'"));
  EXPECT_TRUE(rejects(header("[('a', '<f4')]", "()"), "named fields"));
  EXPECT_TRUE(rejects("{'descr': '<f4'}", "needs the keys"));
  const std::string whole = header("'<f4'", "(1, 1)");
  for (std::size_t size = 0; size + 1 < whole.size(); ++size)
    EXPECT_TRUE(rejects(whole.substr(0, size), "damaged"));
}

}  // namespace
}  // namespace ckw::test
