// Files mapped into memory, so that weights go from the page cache to the device with no copy between.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ckw/graph/graph.h"

namespace ckw::onnx::file {

[[nodiscard]] graph::Bytes map_file(const std::string& path);

/// The same part of a mapped file, with an owner that gives its pages back when it ends. So a weight that has
/// been uploaded takes no memory, even while the model stays loaded.
[[nodiscard]] graph::Bytes borrow(const graph::Bytes& mapped);

/// The files beside a model.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  /// Refuses a location that leads out of the model's folder, also by a link.
  [[nodiscard]] graph::Bytes bytes(const std::string& location, std::uint64_t offset, std::uint64_t size);

 private:
  std::string model_path_;
  std::map<std::string, graph::Bytes> files_;
};

}  // namespace ckw::onnx::file
