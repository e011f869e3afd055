// TMA: the tensor map of a stage, and the loads of its boxes, one for each panel.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "ir/host_value.h"
#include "lower/borders.h"
#include "lower/contract.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/gpu_plan.h"
#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

using HostOp = HostExpr::Op;

class BoxLoader {
 public:
  BoxLoader(Lowering& l, Id stage)
      : l_(l),
        stage_(stage),
        window_(find_window(l.program, l.program[stage].operands[0])),
        load_(l.program[window_.load]),
        tensor_(load_.get<tir::Access>().tensor),
        axes_{window_.inner, window_.outer} {
    for (int axis = l.program.tensor_of(load_).parameter.spec.rank() - 1; axis >= 0; --axis) {
      if (axis != window_.inner && axis != window_.outer) axes_.push_back(axis);
    }
  }

  void load(kir::Buffer array, Expr barrier) {
    const tir::Type& type = l_.program[stage_].type;
    const int panel = l_.plan[stage_].arrangement.panel;
    const Expr map = l_.arguments.tensor_map(tensor_, tensor_map());
    std::vector<Expr> origin;
    origin.reserve(axes_.size());
    for (const int axis : axes_) origin.push_back(origin_along(axis));
    // A map cannot be empty, so a box of nothing is put where the map has nothing.
    origin[1] = select(has_elements(), origin[1], -type.shape[1 - window_.tile_axis]);
    const Expr first = origin[0];
    unrolled(l_, "panel", type.shape[window_.tile_axis] / panel, [&](Expr number) {
      origin[0] = first + number * panel;
      ptx::load_box(l_.b.address(array, number * (panel * type.shape[1 - window_.tile_axis])), map, barrier,
                    origin);
    });
    report_access(l_, window_.load, panel * type.shape[1 - window_.tile_axis], false);
  }

 private:
  [[nodiscard]] const tir::Op* index_along(int axis) const {
    if (axis != window_.inner && axis != window_.outer) return nullptr;
    return &l_.program[tir::under_axes(l_.program, load_.operands[axis]).first];
  }

  [[nodiscard]] Expr origin_along(int axis) const {
    const tir::Op* index = index_along(axis);
    const Expr origin = scalar(l_, index != nullptr ? index->operands[0] : load_.operands[axis]);
    const bool narrow =
        origin.dtype() == idx || origin.facts().within(Facts::of_type(i32).min, Facts::of_type(i32).max);
    if (narrow) return l_.b.cast(origin, idx);
    const Expr wide = l_.b.cast(origin, i64);
    return l_.b.cast(min(max(wide, -1), std::numeric_limits<std::int32_t>::max()), idx);
  }

  /// The limit at which the map must end along an axis, so that what is missing of the depth is 0; or none.
  [[nodiscard]] Id limit_along(int axis) const {
    const Id depth = l_.program[l_.program[stage_].get<tir::Staging>().dot].operands[3];
    const tir::Op* index = index_along(axis);
    if (depth == none || index == nullptr || index->operands[1] != depth) return none;
    const Id limit = l_.program[depth].operands[1];
    return tir::host_value(l_.program, limit) ? limit : none;
  }

  /// Whether no axis of the map was empty. Also has the launch check what a plain load would have it check.
  [[nodiscard]] Expr has_elements() const {
    Expr exists = l_.b.constant(boolean, true);
    for (const int axis : axes_) {
      const tir::Op* index = index_along(axis);
      const Id span = index != nullptr ? index->operands[1] : none;
      const bool reached = (span == none || l_.program[span].get<tir::SpanInfo>().nonempty);
      const Expr origin = origin_along(axis);
      const Expr dim = l_.arguments.dim(tensor_, axis);
      const bool within =
          load_.get<tir::Access>().border[axis] == Border::unchecked || limited_to_dim(l_, load_, axis, dim);
      if (reached && within && origin.facts().min >= 0) continue;
      exists = exists & (dim > 0);
      if (limit_along(axis) != none) exists = exists & (scalar(l_, limit_along(axis)) > 0);
    }
    return exists;
  }

  [[nodiscard]] TensorMap tensor_map() const {
    const tir::Declaration& tensor = l_.program.tensor_of(load_);
    const Arrangement& arrangement = l_.plan[stage_].arrangement;
    const HostExpr chunk = HostExpr::constant(chunk_bytes);
    assume_aligned(tensor, l_.kernel);
    TensorMap map{.box = std::vector<int>(axes_.size(), 1), .swizzle_bytes = arrangement.swizzle};
    map.box[0] = arrangement.panel;
    map.box[1] = l_.program[stage_].type.shape[1 - window_.tile_axis];
    for (const int axis : axes_) {
      HostExpr dim = tir::host_value(l_.program, {.tensor = tensor_, .first = axis, .last = axis});
      if (dim.as_constant().value_or(max_narrow_index + 1) > max_narrow_index) {
        assume(
            l_.kernel,
            fmt::format("{}.dim({}) is at most {}, for TMA", tensor.parameter.name, axis, max_narrow_index),
            HostExpr::binary(HostOp::less_equal, dim, HostExpr::constant(max_narrow_index)));
      }
      if (const Id limit = limit_along(axis); limit != none)
        dim = HostExpr::binary(HostOp::min, dim, *tir::host_value(l_.program, limit));
      map.dims.push_back(std::move(dim));
      if (axis == window_.inner) continue;
      // The stride of an axis with one element, or of an empty tensor, can be anything.
      const HostExpr stride =
          tir::host_value(l_.program, {.of = tir::Component::Of::stride, .tensor = tensor_, .first = axis});
      map.strides.push_back(HostExpr::binary(HostOp::max, stride / chunk * chunk, chunk));
    }
    return map;
  }

  Lowering& l_;
  Id stage_;
  Window window_;
  const tir::Op& load_;
  int tensor_;
  /// The tensor's axes in the map's order.
  std::vector<int> axes_;
};

}  // namespace

void load_boxes(Lowering& l, Id stage, kir::Buffer array, Expr barrier) {
  BoxLoader(l, stage).load(array, barrier);
}

}  // namespace ckw::lower
