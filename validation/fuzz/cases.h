// Seeded random kernels. Each holds several programs that share only the grid and the group's size, since the
// start of a vendor's compiler costs more than a program does.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "fuzz/arguments.h"
#include "ir/tile_ir.h"

namespace ckw::fuzz {

/// Names a program or a statement, with a digit for its place in each block around it.
using Key = std::uint64_t;
inline constexpr int key_base = 100;

struct Recipe {
  std::uint64_t seed = 0;
  /// What to leave out. Each statement draws from its own stream, so the others change little.
  std::set<Key> dropped{};
};

/// It means the same on every target.
struct Case {
  /// Before the types that C lacks are taken out.
  tir::Program program;
  KernelWriter writer;
  std::vector<Argument> arguments{};
  int programs = 0;
  /// Of the programs and their statements, each block before what it holds.
  std::vector<Key> keys{};
};

/// It varies the target's vector width and its use of subgroups.
[[nodiscard]] Case generate(const Recipe& recipe, const Target& target);

}  // namespace ckw::fuzz
