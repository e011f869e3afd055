// Graphs as JSON. A file says all that a `Graph` can, apart from users' functions.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ckw/graph/graph.h"
#include "ckw/npy.h"
#include "ckw/offline/limits.h"

namespace ckw::offline {

inline constexpr int graph_file_version = 1;

/// An error names the file, the line and the cause. `on_file` is told the path of each .npy file it reads.
[[nodiscard]] graph::Graph read_graph(const std::string& path,
                                      const std::function<void(const std::string&)>& on_file = {},
                                      Where where = Where::current());

struct GraphText {
  /// For errors.
  std::string name = "graph";
  /// Gives a constant's file, whose path is relative and has no "..". Without it, files are refused.
  std::function<NpyArray(const std::string& path)> load{};
};
[[nodiscard]] graph::Graph parse_graph(std::string_view text, const GraphText& options = {},
                                       Where where = Where::current());

/// Constants of more than 64 elements go beside it, as NAME.CHECKSUM.npy for NAME.json. A failure leaves an
/// earlier file of this name as it was, with its constants.
void write_graph(const std::string& path, const graph::Graph& graph, Where where = Where::current());
/// With every constant inline.
[[nodiscard]] std::string print_graph(const graph::Graph& graph, Where where = Where::current());

/// The JSON Schema of graph files.
[[nodiscard]] std::string graph_schema();

}  // namespace ckw::offline
