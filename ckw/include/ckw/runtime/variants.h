// Several kernels for one job, of which each launch takes the most specialised that fits.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "ckw/runtime/device.h"

namespace ckw {

/// A handle. A kernel is built when it is first picked. Several host threads may launch at once.
class Variants {
 public:
  /// Takes one spec for each tensor or batch of a launch, in order.
  using Generator = std::function<Kernel(const std::vector<TensorSpec>&)>;

  /// The kernels take the same kinds of parameters. Of equally specialised ones, the first is preferred.
  Variants(const Device& device, std::vector<Kernel> kernels, Where where = Where::current());
  /// Adds a kernel whenever a launch brings tensors whose `TensorSpec::like` it has not seen.
  Variants(const Device& device, Generator generate, Where where = Where::current());

  void add(Kernel kernel, Where where = Where::current()) const;

  /// If no kernel fits, the error says why not for each.
  [[nodiscard]] Program pick(std::span<const LaunchArgument> arguments, Where where = Where::current()) const;
  [[nodiscard]] Program pick(std::initializer_list<LaunchArgument> arguments,
                             Where where = Where::current()) const {
    return pick(std::span(arguments.begin(), arguments.size()), where);
  }

  void launch(std::span<const LaunchArgument> arguments, Where where = Where::current()) const {
    pick(arguments, where).launch(arguments, where);
  }
  void launch(std::initializer_list<LaunchArgument> arguments, Where where = Where::current()) const {
    pick(arguments, where).launch(arguments, where);
  }

  /// How many kernels it holds, and how many of them it has built.
  [[nodiscard]] int size() const;
  [[nodiscard]] int built() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ckw
