#include "ckw/ops/windows.h"

namespace ckw::ops {

Tile AxisWindow::output_size(const Tile& input_size) const {
  const std::int64_t reach = (std::int64_t{size - 1} * dilation) + 1;
  return max(input_size + (std::int64_t{pad_before} + pad_after - reach + stride), 0) / stride;
}

Tile AxisWindow::input(const Operand& output, const Operand& tap) const {
  const Tile start = output * stride - pad_before;
  return tap.literal ? start + (tap.literal->integer() * dilation) : start + tap * dilation;
}

Tile AxisWindow::output(const Operand& input, const Operand& tap) const {
  const Tile start = tap.literal ? input + (pad_before - (tap.literal->integer() * dilation))
                                 : input + pad_before - tap * dilation;
  return stride == 1 ? start : select(start % stride == 0, start / stride, -1);
}

Tiles unflatten(const Tile& flat, const Tiles& extents) {
  Tiles coordinates(extents.size());
  Tile rest = flat;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    coordinates[axis] = axis == 0 ? rest : rest % extents[axis];
    rest = rest / extents[axis];
  }
  return coordinates;
}

}  // namespace ckw::ops
