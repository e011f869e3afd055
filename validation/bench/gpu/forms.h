// The ways in which a case is written, and running it in each.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "bench/gpu/cases.h"

namespace ckw::bench {

struct Form {
  std::string_view name;
  bool is_graph = false;
  /// Whether each tensor's `open_axis` is a run-time dim.
  bool open = false;
};

inline constexpr std::array forms{Form{.name = "ops"}, Form{.name = "graph", .is_graph = true},
                                  Form{.name = "graph-n", .is_graph = true, .open = true}};

/// Those that a run launches, in order.
[[nodiscard]] std::vector<Kernel> kernels_of(const GpuCase& item, const Form& form, const Target& target);

/// Of all its tensors.
[[nodiscard]] std::int64_t bytes_of(const GpuCase& item);

/// A case's random inputs on a device. The case outlives it.
class Trial {
 public:
  Trial(const Device& device, const GpuCase& item);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  /// Builds it, runs it once and checks the result. What it gives queues one more run.
  [[nodiscard]] std::function<void()> checked(const Form& form, const Target& target) const;

 private:
  Device device_;
  const GpuCase& item_;
  HostInputs values_;
  std::vector<TensorView> inputs_;
  Reference expected_;
};

}  // namespace ckw::bench
