// The parameters of a piece's kernel, which are declared as the kernel comes to need them.
#pragma once

#include <map>
#include <variant>

#include "ckw/writer.h"
#include "graph/groups.h"
#include "graph/strided.h"

namespace ckw::graph {

/// What a step passes for a parameter.
using Passed = std::variant<Strided, Dim>;

class Arguments {
 public:
  Arguments(KernelWriter& w, const Net& net, const Piece& piece);

  [[nodiscard]] Tensor tensor(const Strided& strided, Parameter::Kind kind);
  /// As an `idx` or `i64` scalar.
  [[nodiscard]] Tile number(const Dim& dim, DType type = idx);
  /// Sizes for a grid, which must be asked for outside any block.
  [[nodiscard]] Operands extents(const Dims& dims);

  [[nodiscard]] const std::vector<Passed>& passed() const { return passed_; }

 private:
  void declare_names(const Dim& dim);
  [[nodiscard]] Tile declare_scalar(const std::string& name, const Dim& value);
  [[nodiscard]] Extent extent(const Dim& dim, std::int64_t least_general);

  KernelWriter& w_;
  const Net& net_;
  /// Whether large constants become parameters, so that weights of many shapes share the kernels that prepare
  /// them.
  bool general_;
  std::vector<Passed> passed_;
  std::vector<std::pair<Strided, Tensor>> tensors_;
  std::map<std::string, Tile> names_;
  std::map<Dim, std::string> extent_names_;
  int inputs_ = 0;
  int outputs_ = 0;
};

}  // namespace ckw::graph
