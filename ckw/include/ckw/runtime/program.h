// A kernel that is built for a device and ready to launch.
#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include "ckw/error.h"
#include "ckw/kernel.h"
#include "ckw/number.h"
#include "ckw/runtime/tensor_view.h"

namespace ckw {
namespace backend {
class Backend;
}
class TensorBatch;

/// A tensor, a batch or a number. It points to its tensor or batch, which must last until the launch call
/// returns.
struct LaunchArgument {
  LaunchArgument(const TensorView& view) : tensor(&view) {}
  LaunchArgument(const TensorBatch& samples) : batch(&samples) {}
  template <std::convertible_to<Number> T>
  LaunchArgument(T value) : scalar(value) {}

  const TensorView* tensor = nullptr;
  const TensorBatch* batch = nullptr;
  Number scalar{};
};

/// A handle, from `Device::build`. Several host threads may launch one program at once.
class Program {
 public:
  /// Checks the arguments, which are in the order of `Kernel::parameters`, and queues the kernel. It does not
  /// wait, and allocates nothing, except that the first launch to need 64-bit indices builds that form.
  void launch(std::span<const LaunchArgument> arguments, Where where = Where::current()) const;
  void launch(std::initializer_list<LaunchArgument> arguments, Where where = Where::current()) const {
    launch(std::span(arguments.begin(), arguments.size()), where);
  }

  [[nodiscard]] const Kernel& kernel() const;
  /// What the vendor's compiler said while it built the kernel.
  [[nodiscard]] std::string build_log() const;

 private:
  friend class Device;
  Program(std::shared_ptr<backend::Backend> device, Kernel kernel, Where where);

  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ckw
