// Runs a random kernel on a device, compares it with the interpreter, and shrinks it if they differ.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ckw/runtime/device.h"
#include "fuzz/cases.h"
#include "support/array.h"

namespace ckw::fuzz {

/// The arguments at each launch, and what the interpreter makes of them.
struct Expectation {
  explicit Expectation(const Case& written);

  std::array<std::vector<std::vector<test::Array>>, launches> before;
  std::array<std::vector<Tensors>, launches> after;
  /// The elements that the kernel writes, and those of them whose value is specified.
  std::int64_t written_elements = 0;
  std::int64_t known_elements = 0;
};

struct Bench {
  Device device;
  Target target;
  /// Whether the device checks each access against its buffer, so that guard bytes would only hide faults.
  bool checks_bounds = false;
  /// Changes the printed source, to plant a fault.
  std::function<void(std::string&)> tamper{};
};

struct Outcome {
  enum class Kind : std::uint8_t { agrees, does_not_fit, differs, throws };

  Kind kind = Kind::agrees;
  std::string text{};
  std::string source{};
  /// Of the vendor's compiler.
  std::string warnings{};

  [[nodiscard]] bool failed() const { return kind >= Kind::differs; }
};

[[nodiscard]] Outcome run(const Recipe& recipe, const Bench& bench, const Expectation& expected);
[[nodiscard]] Outcome run(const Recipe& recipe, const Bench& bench);

/// Drops programs and statements for as long as the kernel fails in the same way.
[[nodiscard]] Recipe shrink(Recipe recipe, const Bench& bench);

/// The failure, the recipe, its live Tile IR and its source.
[[nodiscard]] std::string describe(const Recipe& recipe, const Bench& bench);

}  // namespace ckw::fuzz
