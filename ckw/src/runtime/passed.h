// The arguments of one launch, in the form that the checks and the back ends take.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ckw/runtime/program.h"
#include "core/launch.h"
#include "runtime/backend.h"

namespace ckw::backend {

class SampleTable;

/// It points into the view.
[[nodiscard]] Binding binding_of(const TensorView& view);

/// It points into the caller's arguments. Each vector has an entry for each of them.
struct Passed {
  /// Makes room, so that `bind` need not allocate.
  void resize(std::size_t count);
  void bind(std::span<const LaunchArgument> given);
  /// Makes each batch's binding that of one of its samples.
  void select(int sample);

  /// Whether each argument is a batch or an image just where the kernel's parameter is one.
  [[nodiscard]] bool has_kinds_for(const Kernel& kernel) const;
  /// Refuses the wrong number or kinds of arguments, batches of different sizes, memory of another device,
  /// and tensors that reach outside their buffers.
  void check(const Kernel& kernel, const Backend& device, Where where) const;

  std::span<const LaunchArgument> arguments;
  std::vector<Binding> bindings;
  /// Null for a scalar; a batch's base.
  std::vector<const Memory*> memories;
  /// Null but for a batch.
  std::vector<SampleTable*> batches;
  /// The size of the smallest batch; -1 if there is none.
  int samples = -1;
};

/// Tells whether a launch has the tensors, samples and numbers of the last.
class LastPassed {
 public:
  /// `passed` is freshly bound.
  [[nodiscard]] bool matches(const Passed& passed) const;
  void remember(const Passed& passed);
  void forget() { valid_ = false; }

 private:
  struct Entry {
    SeenBinding binding;
    const void* space = nullptr;
    bool image = false;
    std::weak_ptr<SampleTable> batch;
    std::uint64_t version = 0;
  };

  std::vector<Entry> entries_;
  bool valid_ = false;
};

}  // namespace ckw::backend
