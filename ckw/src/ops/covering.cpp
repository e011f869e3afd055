#include "ops/covering.h"

#include <utility>

#include "writer/recorder.h"

namespace ckw::ops {
namespace {

/// While it lasts, the writer knows how far the entries of a position reach.
class Coverage {
 public:
  Coverage(const Position& at, const Tiles& dims) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      if (at[axis].literal) continue;
      recorder_ = dims[axis].handle().recorder.get();
      recorder_->reaches.push_back(
          {.position = tir::under_axes(recorder_->program, at[axis].tile.handle().id).first,
           .limit = dims[axis].handle().id,
           .block = recorder_->open.back()});
      ++count_;
    }
  }
  ~Coverage() {
    for (int i = 0; i < count_; ++i) recorder_->reaches.pop_back();
  }
  Coverage(const Coverage&) = delete;
  Coverage& operator=(const Coverage&) = delete;

 private:
  detail::Recorder* recorder_ = nullptr;
  int count_ = 0;
};

template <typename Callback>
Callback covered(KernelWriter& w, Callback callback, const Operands& dims) {
  if (!callback) return {};
  Tiles limits;
  for (const Operand& dim : dims) limits.push_back(w.index(dim));
  return [callback = std::move(callback), limits](const Position& at, const auto&... values) {
    const Coverage coverage(at, limits);
    return callback(at, values...);
  };
}

}  // namespace

Source covering(KernelWriter& w, Source source, const Operands& dims) {
  return covered(w, std::move(source), dims);
}
Sink covering(KernelWriter& w, Sink sink, const Operands& dims) { return covered(w, std::move(sink), dims); }

}  // namespace ckw::ops
