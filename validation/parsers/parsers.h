// Each reader of outside input, as a function of bytes. libFuzzer and the tests both drive these.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ckw::parsers {

using Random = std::mt19937;
using Inputs = std::vector<std::string>;

struct Parser {
  std::string_view name;
  /// Reads the bytes and uses the result.
  void (*use)(std::string_view bytes);
  /// Valid inputs, from ckw's own writers and ONNX's test data.
  Inputs (*seeds)();
  /// A small change that mostly keeps the syntax, and so reaches the checks behind it.
  std::string (*mutate)(std::string_view bytes, Random& random);

  /// False if `use` refuses the bytes as it should. An internal error, or any other exception, gets out.
  [[nodiscard]] bool accepts(std::string_view bytes) const;
};

[[nodiscard]] std::span<const Parser> all_parsers();
[[nodiscard]] const Parser& parser_named(std::string_view name);

/// A file in memory, for readers and writers that take a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes = "");
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  [[nodiscard]] std::string path() const;

 private:
  int descriptor_;
};

[[nodiscard]] Inputs layout_seeds();
[[nodiscard]] Inputs npy_seeds();
[[nodiscard]] Inputs tuning_seeds();
[[nodiscard]] Inputs graph_seeds();
[[nodiscard]] Inputs manifest_seeds();
[[nodiscard]] Inputs onnx_seeds();

/// A model, from protobuf's text format.
[[nodiscard]] std::string onnx_from_text(const std::string& text);

[[nodiscard]] std::string mutate_text(std::string_view bytes, Random& random);
[[nodiscard]] std::string mutate_onnx(std::string_view bytes, Random& random);

/// Small, or at the edge of a type.
[[nodiscard]] std::int64_t awkward_integer(Random& random);

/// The list is not empty.
template <typename List>
decltype(auto) pick(List& list, Random& random) {
  return list[random() % std::size(list)];
}

}  // namespace ckw::parsers
