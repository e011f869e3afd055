// A test in an empty folder outside the checkout, with files and shell commands.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ckw/graph.h"
#include "ckw/offline.h"
#include "support/refusal.h"

namespace ckw::test {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// The current folder is a new one for as long as the test lasts.
class InScratch : public testing::Test {
 public:
  InScratch();
  ~InScratch() override;

 private:
  fs::path before_;
  fs::path folder_;
};

[[nodiscard]] std::string read(const fs::path& path);
void write(const fs::path& path, std::string_view text);
/// The content of each file below a folder.
[[nodiscard]] std::map<std::string, std::string> tree(const fs::path& folder);
/// With the first `from` replaced, which must be there.
[[nodiscard]] std::string replaced(std::string text, std::string_view from, std::string_view to);

struct Outcome {
  int status;
  /// The standard output and the standard error.
  std::string text;
};
[[nodiscard]] Outcome shell(const std::string& command);
[[nodiscard]] testing::AssertionResult succeeds(const std::string& command);

void save_floats(const std::string& path, const std::vector<std::int64_t>& dims,
                 const std::vector<float>& values);
[[nodiscard]] std::vector<float> floats_of(std::string_view bytes);
[[nodiscard]] std::vector<float> floats_of(const NpyArray& array);

/// Whole numbers from -3 to 3, whose sums and products are exact.
[[nodiscard]] std::vector<float> small_integers(std::int64_t count, unsigned seed);

/// A graph with a run-time dim, a requirement, weights to pack, a constant to fold, scratch and two outputs:
///   h = clamp(x w + 2 b, 0, 2), y = h v, totals = the sums of y's rows. The products take f16.
struct TwoLayers {
  static constexpr std::int64_t inputs = 128, hidden = 256, outputs = 128, most_rows = 500;

  std::vector<float> w = small_integers(inputs * hidden, 1);
  std::vector<float> b = small_integers(hidden, 2);
  std::vector<float> v = small_integers(hidden * outputs, 3);

  [[nodiscard]] graph::Graph graph() const;
  [[nodiscard]] std::vector<float> y(const std::vector<float>& x) const;
  [[nodiscard]] std::vector<float> totals(const std::vector<float>& x) const;
};

}  // namespace ckw::test
