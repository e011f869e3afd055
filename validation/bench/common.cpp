#include "bench/common.h"

#include <fmt/core.h>

#include <memory>
#include <stdexcept>

namespace ckw::bench {

cpu_set_t only_core(std::size_t core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  return cores;
}

void check_status(int status, const char* call) {
  if (status != 0) throw std::runtime_error(fmt::format("{} failed with {}", call, status));
}

Contender onednn_contender(const peers::OneDnnJob& job, Reference expected, double tolerance) {
  return {"oneDNN", job.run,
          [=, expected = std::move(expected)] { check_close(job.result(), expected, tolerance); }};
}

Contender kernel_contender(std::string name, const Device& device, Kernel kernel,
                           const std::vector<TensorView>& tensors, Reference expected, double tolerance,
                           int launches) {
  const auto held = std::make_shared<const std::vector<TensorView>>(tensors);
  const std::vector<LaunchArgument> arguments(held->begin(), held->end());
  return {.name = std::move(name),
          .run =
              [device, program = device.build(std::move(kernel)), held, arguments, launches] {
                for (int i = 0; i < launches; ++i) program.launch(arguments);
                device.finish();
              },
          .check = [held, expected = std::move(expected),
                    tolerance] { check_close(held->back().download<float>(), expected, tolerance); }};
}

}  // namespace ckw::bench
