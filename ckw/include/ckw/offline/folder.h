// Generated folders: kernel sources, a manifest, constants, and a C launcher that needs only OpenCL or CUDA.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/graph/plan.h"
#include "ckw/kernel.h"
#include "ckw/offline/limits.h"

namespace ckw::offline {

inline constexpr int manifest_version = 1;

struct FolderOptions {
  /// Names the launcher's files and starts its identifiers. Text that cannot do so is changed until it can.
  std::string name = "model";
  /// Without it, the folder is for `load_plan` or `load_kernels` alone.
  bool launcher = true;
};

/// Makes the folder, or replaces what an earlier call wrote there. It never deletes or overwrites another
/// file, and a failure changes nothing. Returns the names of the files.
std::vector<std::string> generate(const std::string& folder, const graph::Plan& plan,
                                  const FolderOptions& options = {}, Where where = Where::current());
/// The same for kernels of one target, with different entry names.
std::vector<std::string> generate(const std::string& folder, const std::vector<Kernel>& kernels,
                                  const FolderOptions& options = {}, Where where = Where::current());

/// For `graph::Executable`. A folder that is damaged or was edited is refused.
[[nodiscard]] graph::Plan load_plan(const std::string& folder, Where where = Where::current());
/// For `Device::build`, in the order in which they were given.
[[nodiscard]] std::vector<Kernel> load_kernels(const std::string& folder, Where where = Where::current());

struct Manifest {
  /// If it is false, `plan` has only its target and its kernels.
  bool has_graph = false;
  graph::Plan plan{};
};

struct ManifestText {
  /// For errors.
  std::string name = "manifest.json";
  /// Gives the content of a file beside the manifest.
  std::function<std::string(const std::string& name)> load{};
};
[[nodiscard]] Manifest parse_manifest(std::string_view text, const ManifestText& options,
                                      Where where = Where::current());

}  // namespace ckw::offline
