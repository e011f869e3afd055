// Walks a model's nodes in order, and builds the graph.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/onnx/model.h"
#include "file/file.h"

namespace ckw::onnx {

/// The one operator that is not in the table, since it needs the walk itself.
inline constexpr std::string_view branch_operator = "If";

struct Translation {
  /// Whole only if there are no `obstacles`.
  graph::Graph graph;
  std::vector<NodeSupport> nodes;
  /// Each distinct thing that is unsupported, in a line.
  std::vector<std::string> obstacles;
};

/// It goes on past an unsupported node, and throws `Invalid` at an inconsistent one.
[[nodiscard]] Translation translate(const file::Graph& model, const ImportOptions& options);

/// The names of the values whose elements the translation must know.
[[nodiscard]] std::set<std::string> needed_values(const file::Graph& model);

}  // namespace ckw::onnx
