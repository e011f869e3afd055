#include "scratch.h"

#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

namespace ckw::test {
namespace {

std::vector<float> product(const std::vector<float>& a, const std::vector<float>& b, std::size_t inner) {
  const std::size_t columns = b.size() / inner;
  std::vector<float> c(a.size() / inner * columns);
  for (std::size_t i = 0; i < c.size(); ++i) {
    for (std::size_t k = 0; k < inner; ++k) c[i] += a[i / columns * inner + k] * b[k * columns + i % columns];
  }
  return c;
}

}  // namespace

InScratch::InScratch() : before_(fs::current_path()) {
  std::string name = (fs::temp_directory_path() / "ckw test XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  folder_ = name;
  fs::current_path(folder_);
}

InScratch::~InScratch() {
  fs::current_path(before_);
  fs::remove_all(folder_);
}

std::string read(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file) << path;
  return (std::ostringstream() << file.rdbuf()).str();
}

void write(const fs::path& path, std::string_view text) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << text;
}

std::map<std::string, std::string> tree(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    files[entry.path().lexically_relative(folder).string()] = entry.is_directory() ? "" : read(entry.path());
  return files;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

Outcome shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): these tests use the command as a user's shell does.
  std::FILE* const pipe = popen(("exec 2>&1; " + command).c_str(), "r");
  std::string text;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) text += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, text};
}

testing::AssertionResult succeeds(const std::string& command) {
  const Outcome outcome = shell(command);
  if (outcome.status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << command << "\nended with " << outcome.status << ":\n" << outcome.text;
}

void save_floats(const std::string& path, const std::vector<std::int64_t>& dims,
                 const std::vector<float>& values) {
  write_npy(path, TensorDesc(f32, dims), std::as_bytes(std::span(values)));
}

std::vector<float> floats_of(std::string_view bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

std::vector<float> floats_of(const NpyArray& array) {
  EXPECT_EQ(array.desc.dtype(), f32);
  return floats_of({reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size()});
}

std::vector<float> small_integers(std::int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 7) - 3;
  return values;
}

graph::Graph TwoLayers::graph() const {
  using namespace graph;
  const Graph g;
  const Value x = cast(g.input("x", f32, {"rows", inputs}), f16);
  g.require({"rows", Requirement::Kind::at_most, most_rows, "there are few rows"});
  const Value bias = g.constant(f16, {hidden}, b) * 2;
  const Value h = relu(matmul(x, g.constant(f16, {inputs, hidden}, w)) + bias);
  // Clamping keeps the sums within what f16 holds exactly.
  const Value result = cast(matmul(minimum(h, 2), g.constant(f16, {hidden, outputs}, v)), f32);
  g.output("y", result);
  g.output("totals", reduce_sum(result, {1}));
  return g;
}

std::vector<float> TwoLayers::y(const std::vector<float>& x) const {
  std::vector<float> h = product(x, w, inputs);
  for (std::size_t i = 0; i < h.size(); ++i) h[i] = std::clamp(h[i] + 2 * b[i % hidden], 0.0F, 2.0F);
  return product(h, v, hidden);
}

std::vector<float> TwoLayers::totals(const std::vector<float>& x) const {
  return product(y(x), std::vector<float>(outputs, 1), outputs);
}

}  // namespace ckw::test
