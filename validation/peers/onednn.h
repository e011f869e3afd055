// oneDNN's reorder on the CPU, as a reference for tests and a peer for benchmarks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ckw/dtype.h"

namespace ckw::peers {

/// Every tag that this oneDNN knows, in the letters a, b, c...
[[nodiscard]] std::vector<std::string> onednn_tags();

class OneDnnReorder {
 public:
  struct Side {
    DType dtype;
    /// One of `onednn_tags()`.
    std::string tag;
  };

  OneDnnReorder(const std::vector<std::int64_t>& dims, const Side& from, const Side& to);

  /// Throws unless both have just the sizes that oneDNN gives their layouts. It waits.
  void run(std::span<const std::byte> source, std::span<std::byte> destination) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ckw::peers
