// What an .onnx file holds, as plain data, so that only reading.cpp needs protobuf.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ckw/graph/graph.h"

namespace ckw::onnx {

using Integers = std::vector<std::int64_t>;

/// The type that has this code in `TensorProto.DataType`. Throws `Missing` if ckw has none.
[[nodiscard]] DType dtype_with_code(std::int64_t code);

namespace file {

struct Tensor {
  DType dtype = f32;
  Integers dims{};
  graph::Bytes bytes{};
  /// Whether the bytes lie in a mapped file.
  bool mapped = false;
  /// Names what is unsupported in it, if anything is. The rest is then unset.
  std::string missing{};
};

struct Graph;

/// In a function's body: an attribute of the call.
struct Reference {
  std::string name;
};

/// The first alternative stands for the kinds that no supported operator takes.
using Attribute =
    std::variant<std::monostate, std::int64_t, double, std::string, Integers, std::vector<double>,
                 std::vector<std::string>, Tensor, std::shared_ptr<const Graph>, Reference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  /// With its domain, unless that is ONNX's own.
  std::string op;
  /// Of ONNX's own domain.
  std::int64_t opset = 0;
  /// An empty name leaves out an optional one.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

/// What the file declares of a value.
struct Declaration {
  std::string name;
  std::optional<DType> dtype{};
  std::optional<graph::Dims> shape{};
  /// Why it cannot be an input, if it cannot.
  std::string missing{};
};

struct Graph {
  /// Without those that have an initializer.
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::map<std::string, Tensor> initializers;
  std::vector<Node> nodes;
};

struct Function {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes defaults;
  std::vector<Node> nodes;
};

struct Model {
  std::string path;
  /// Its calls of the model's functions are inlined.
  Graph graph;
};

[[nodiscard]] Model read_model(const std::string& path);
[[nodiscard]] Tensor read_tensor(const std::string& path);

/// Replaces each node whose `op` is a key of `functions` with that function's nodes.
void inline_functions(Graph& graph, const std::map<std::string, Function>& functions);

}  // namespace file
}  // namespace ckw::onnx
