// The entry point's arguments: buffers, scalars, and the components of tensors, each made when first needed.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ir/knowledge.h"
#include "ir/tile_ir.h"

namespace ckw::lower {

class Arguments {
 public:
  /// `parameters` are the kernel's, which say where an input may be overwritten.
  Arguments(const tir::Program& program, const std::vector<Parameter>& parameters, kir::Builder& b);

  /// Points at the tensor's first element.
  [[nodiscard]] kir::Buffer data(int tensor) const { return data_[tensor]; }
  /// Points at the start of the buffer.
  [[nodiscard]] kir::Buffer buffer(int tensor) const { return buffers_[tensor]; }
  [[nodiscard]] kir::Expr scalar(int declaration) const { return scalars_[declaration]; }

  kir::Expr dim(int tensor, int axis);
  /// In units of the tensor's `pointee_type`.
  kir::Expr stride(int tensor, int axis);
  kir::Expr component(const tir::Component& component);
  /// Names a map over the tensor, for a helper's argument.
  kir::Expr tensor_map(int tensor, const TensorMap& map);

  /// Reads a sample's row of its batch's table. Its components and data can be used from here on.
  void open_sample(int tensor, kir::Expr number);
  /// False for a sample whose number is outside its batch.
  kir::Expr exists(int tensor);
  kir::Buffer first_groups();

  [[nodiscard]] const tir::Knowledge& knowledge() const { return knowledge_; }

  /// The argument that a Kernel IR parameter's tag stands for.
  [[nodiscard]] const Argument& operator[](int tag) const { return arguments_[tag]; }

 private:
  struct Known {
    /// An extent's name, or empty.
    std::string label;
    int unit;
    kir::Expr value;
    HostExpr host;
    /// As `owner_of` gives it.
    int owner;
  };
  /// A batch's table, or a sample's row of it.
  struct Samples {
    kir::Buffer table{};
    std::vector<kir::Expr> row{};
    kir::Expr exists{};
  };

  void declare_tensor(int tensor, bool restricted);
  void declare_batch(int batch);
  int add(Argument argument);
  /// Tensors with one owner can share their equal components, and all can share those of plain tensors.
  [[nodiscard]] int owner_of(int tensor) const;
  /// The component, which `extent` describes, divided by `unit`.
  kir::Expr parameter(const tir::Component& component, const Extent& extent, int unit);
  kir::Expr offset(int tensor);
  kir::Expr dim_product(const tir::Component& component);

  const tir::Program& program_;
  kir::Builder& b_;
  tir::Knowledge knowledge_;
  std::vector<Argument> arguments_;
  std::vector<Known> known_;
  std::vector<kir::Buffer> buffers_;
  std::vector<kir::Buffer> data_;
  std::vector<kir::Expr> scalars_;
  std::vector<Samples> samples_;
  /// Each with its tag.
  std::vector<std::pair<int, kir::Expr>> maps_;
};

}  // namespace ckw::lower
