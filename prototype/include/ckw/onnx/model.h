// ONNX models, and their translation to graphs. It needs no device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/graph/graph.h"
#include "ckw/npy.h"

namespace ckw::onnx {

namespace file {
struct Model;
}

/// The newest opset whose changes the translation knows.
inline constexpr int newest_opset = 29;

/// The model may be valid, but it needs something that is missing here.
class Unsupported : public Error {
 public:
  Unsupported(const std::string& message, Where where) : Error(ErrorKind::usage, message, where) {}
};

struct Input {
  std::string name;
  DType dtype = f32;
  /// A dim that the file leaves without a size or a name is named as in "pixels_0", for axis 0 of "pixels".
  graph::Dims shape{};
  /// Whether its value decides a shape, an axis or a branch, and so must be in `ImportOptions::values`.
  bool needs_value = false;
};

struct ImportOptions {
  /// Fixes some named dims.
  graph::DimValues dims{};
  /// Makes constants of some inputs, which are then no inputs of the graph.
  std::map<std::string, NpyArray> values{};
};

struct NodeSupport {
  enum class Verdict : std::uint8_t {
    supported,
    unsupported,
    /// Its operator is supported, but it reads the result of an unsupported node, whose type is not known.
    unchecked,
  };

  std::string name;
  /// With its domain, unless that is ONNX's own.
  std::string op;
  Verdict verdict = Verdict::supported;
  /// Why it is unsupported.
  std::string reason{};
};

/// A handle to a model that never changes. Several threads may use it at once.
class Model {
 public:
  /// The weights are mapped, not read, so the files must stay as they are while the model, or a graph or plan
  /// from it, is alive. External data must lie in the model's folder or below it.
  [[nodiscard]] static Model load(const std::string& path, Where where = Where::current());

  /// In the file's order, without those that have an initializer.
  [[nodiscard]] std::vector<Input> inputs(Where where = Where::current()) const;
  [[nodiscard]] std::vector<std::string> outputs() const;

  /// One entry for each node, in the file's order. A call of one of the model's functions counts as its
  /// nodes.
  [[nodiscard]] std::vector<NodeSupport> support(const ImportOptions& options = {},
                                                 Where where = Where::current()) const;

  /// Its ports have the model's names and order. One `Unsupported` lists all that stands in the way.
  [[nodiscard]] graph::Graph to_graph(const ImportOptions& options = {},
                                      Where where = Where::current()) const;

 private:
  explicit Model(std::shared_ptr<const file::Model> contents) : contents_(std::move(contents)) {}

  std::shared_ptr<const file::Model> contents_;
};

/// Reads a file that holds one `TensorProto`, as ONNX's test data does.
[[nodiscard]] NpyArray read_tensor(const std::string& path, Where where = Where::current());

/// The operators that can be translated, in the order of their names.
[[nodiscard]] std::vector<std::string_view> operators();

}  // namespace ckw::onnx
