// Finding the fastest config of a `Tunable` on a device, and looking it up later.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ckw/runtime/device.h"
#include "ckw/runtime/executable.h"
#include "ckw/search_space.h"

namespace ckw {

/// What came of one config.
struct Trial {
  enum class Outcome : std::uint8_t {
    timed,
    does_not_fit,  ///< It is past a limit of the device, or does not take these arguments.
    wrong,         ///< Its output differs from that of the initial config.
    failed,        ///< The device's compiler rejected it.
  };

  Config config;
  Outcome outcome = Outcome::timed;
  /// For one launch.
  double seconds = 0;
  /// Why it was not timed.
  std::string reason{};
};

struct TuneResult {
  std::string key;
  /// The fastest config. It stays the initial one unless another is clearly faster.
  Config config;
  /// For one launch of `config`, and of the initial config.
  double seconds = 0;
  double initial_seconds = 0;
  /// What this call tried, in order. Configs that earlier calls tried are not tried again.
  std::vector<Trial> trials{};
  /// Whether no config is left to try.
  bool complete = false;
};

struct TuneOptions {
  /// Wall time. No trial starts that is expected to end after it, but the initial config is always timed.
  double budget_seconds = 20;
  /// Called after each trial, which is the last of `trials` and is stored by then.
  std::function<void(const TuneResult& so_far)> progress{};
  /// Once it is set, as a signal handler may do, tuning ends after the current trial.
  const std::atomic<bool>* stop = nullptr;
  /// How far a float may be from the initial config's, as a share of its own size plus the output's typical
  /// size. Unset for one that suits the kernel's narrowest float type. Integers must be equal.
  std::optional<double> tolerance{};
  /// For tensors that the tuner makes: the sizes of their named run-time dims.
  std::map<std::string, std::int64_t> dims{};
};

/// Times configs on these arguments, of which it copies those that the kernel writes, and stores each result
/// in the device's cache as it comes.
TuneResult tune(const Device& device, const Tunable& tunable, std::span<const LaunchArgument> arguments,
                const TuneOptions& options = {}, Where where = Where::current());
inline TuneResult tune(const Device& device, const Tunable& tunable,
                       std::initializer_list<LaunchArgument> arguments, const TuneOptions& options = {},
                       Where where = Where::current()) {
  return tune(device, tunable, std::span(arguments.begin(), arguments.size()), options, where);
}
/// The same on random tensors of its own. The kernel takes plain tensors alone.
TuneResult tune(const Device& device, const Tunable& tunable, const TuneOptions& options = {},
                Where where = Where::current());

/// The stored config for the problem `key` on this device, for kernels that are written for `target`.
[[nodiscard]] std::optional<Config> tuned_config(const Device& device, const Target& target,
                                                 const std::string& key);

/// The kernel of the stored config, or of the initial one if none is stored or it no longer fits the space.
[[nodiscard]] Kernel tuned_kernel(const Device& device, const Tunable& tunable);

namespace graph {

/// Compiles a graph and tunes its steps on random tensors, the slowest first, sharing the budget among them
/// by their time. Compiling it in the same way then uses the results. There is one for each distinct problem
/// that the budget reached.
std::vector<TuneResult> tune(const Graph& graph, const Device& device, const TuneOptions& options = {},
                             const CompileOptions& compiling = {}, Where where = Where::current());

}  // namespace graph
}  // namespace ckw
