// The sweep's random shapes. A seed gives the same ones with any standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>

#include "ckw/runtime.h"

namespace ckw::bench {

/// How a case's inputs lie in memory, and what the kernel knows of its sizes.
struct Form {
  /// Elements between one row's end and the next row's start, and before the first row.
  int gap = 0;
  int offset = 0;
  bool run_time = false;

  [[nodiscard]] TensorDesc desc(DType dtype, const std::vector<std::int64_t>& dims) const;
  /// Run-time dims get these names.
  [[nodiscard]] TensorSpec spec(const TensorView& matrix, const char* rows, const char* columns) const;
  /// As in " strided run-time".
  [[nodiscard]] std::string suffix() const;
};

class Draw {
 public:
  explicit Draw(unsigned seed) : random_(seed) {}

  /// Each power of two in the range is as likely as the next.
  std::int64_t size(std::int64_t least, std::int64_t most);
  std::int64_t multiple(std::int64_t unit, std::int64_t least, std::int64_t most);
  std::int64_t prime(std::int64_t least, std::int64_t most);
  bool one_in(unsigned count) { return random_() % count == 0; }
  int among(std::initializer_list<int> choices) { return choices.begin()[random_() % choices.size()]; }
  Form form();

 private:
  std::mt19937 random_;
};

}  // namespace ckw::bench
