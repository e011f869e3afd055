#include "timings.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ckw::cli {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string as_table(const Timings& timings) {
  std::string text = fmt::format("{}, target {}\n\n{:>10} {:>9} {:>8}  kernel\n", timings.device,
                                 timings.target, "ms", "GFLOP/s", "GB/s");
  for (const StepTime& step : timings.steps)
    text += fmt::format("{:10.4f} {:9.1f} {:8.1f}  {}\n", step.ms, step.gflops, step.gb_per_s, step.kernel);
  return text + fmt::format(
                    "\nA run takes {:.4f} ms: the median of {}, from {:.4f} to {:.4f}. Launches a run: {}.\n",
                    median(timings.ms), timings.ms.size(), std::ranges::min(timings.ms),
                    std::ranges::max(timings.ms), timings.steps.size());
}

std::string as_json(const Timings& timings) {
  using Json = nlohmann::ordered_json;
  Json steps = Json::array();
  for (const StepTime& step : timings.steps) {
    steps.push_back({{"kernel", step.kernel},
                     {"nodes", step.nodes},
                     {"median_ms", step.ms},
                     {"gflops", step.gflops},
                     {"gb_per_s", step.gb_per_s}});
  }
  const Json json{{"version", 1},
                  {"device", timings.device},
                  {"target", timings.target},
                  {"dims", timings.dims},
                  {"median_ms", median(timings.ms)},
                  {"min_ms", std::ranges::min(timings.ms)},
                  {"max_ms", std::ranges::max(timings.ms)},
                  {"runs", timings.ms.size()},
                  {"kernels", timings.steps.size()},
                  {"build_ms", timings.build_ms},
                  {"scratch_bytes", timings.scratch_bytes},
                  {"steps", steps}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ckw::cli
