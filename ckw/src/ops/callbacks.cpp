#include "ckw/ops/callbacks.h"

namespace ckw::ops {

Source from(KernelWriter& w, const Tensor& tensor, Where where) {
  return [&w, tensor, where](const Position& at) { return w.load(tensor, at, {}, where); };
}

Sink into(KernelWriter& w, const Tensor& tensor, Where where) {
  return
      [&w, tensor, where](const Position& at, const Tile& values) { w.store(tensor, at, {values, where}); };
}

}  // namespace ckw::ops
