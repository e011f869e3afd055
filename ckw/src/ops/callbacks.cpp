#include "ckw/ops/callbacks.h"

namespace ckw::ops {

Source from(KernelWriter& w, const Tensor& matrix, Where where) {
  return [&w, matrix, where](const Span& rows, const Span& columns) {
    return w.load(matrix, {rows, columns}, {}, where);
  };
}

Sink into(KernelWriter& w, const Tensor& matrix, Where where) {
  return [&w, matrix, where](const Span& rows, const Span& columns, const Tile& values) {
    w.store(matrix, {rows, columns}, {values, where});
  };
}

}  // namespace ckw::ops
