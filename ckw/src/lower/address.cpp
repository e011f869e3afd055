#include "lower/address.h"

namespace ckw::lower {

Expr element_index(Lowering& l, int tensor, std::span<const Expr> coordinates) {
  Expr index = l.b.index(0);
  for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
    index = index + coordinates[axis] * l.arguments.stride(tensor, axis);
  }
  return index;
}

}  // namespace ckw::lower
