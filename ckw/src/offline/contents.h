// What a generated folder holds, before any of it is on disk.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/graph/plan.h"

namespace ckw::offline {

inline constexpr std::string_view manifest_name = "manifest.json";
inline constexpr std::string_view constants_name = "constants.bin";

struct OutputFile {
  std::string name;
  std::string text{};
  /// In place of the text, bytes that the plan owns.
  std::vector<std::string_view> borrowed{};

  [[nodiscard]] std::vector<std::string_view> pieces() const {
    return borrowed.empty() ? std::vector<std::string_view>{text} : borrowed;
  }
};

/// That of a text leaves out carriage returns, which git may add to a checked-in folder.
[[nodiscard]] std::string checksum_of(const OutputFile& file);

/// A kernel with indices of one width.
struct KernelForm {
  OutputFile file;
  /// The entry point in the file. In CUDA it has a prefix, so that all forms of all folders link together.
  std::string symbol;
  bool wide = false;
};

/// The same source with another name for its entry point.
[[nodiscard]] std::string renamed(std::string source, std::string_view from, std::string_view to,
                                  Where where);

struct Contents {
  /// An identifier.
  std::string name;
  const Target& target;
  std::span<const Kernel> kernels;
  /// Null for kernels alone.
  const graph::Plan* plan = nullptr;
  /// For each kernel, that of `source`, and then that of any `wide_source`.
  std::vector<std::vector<KernelForm>> forms{};
  /// The constants that have bytes, one after the other.
  OutputFile constants{.name = std::string(constants_name)};
  Where where;
};

/// As the arena of `graph::Sizes`: where a slot ends, if it starts at `start`.
[[nodiscard]] HostExpr slot_end(HostExpr start, const graph::PlanSlot& slot);

[[nodiscard]] std::vector<OutputFile> launcher_files(const Contents& contents);
/// `files` are all the others.
[[nodiscard]] OutputFile manifest_file(const Contents& contents, std::span<const OutputFile> files);

/// Puts the files in the folder, in place of those that its manifest lists. The first is the new manifest.
void commit(const std::string& folder, std::span<const OutputFile> files, Where where);

}  // namespace ckw::offline
