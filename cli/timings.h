// What `ckw bench` measured, as a table and as JSON.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ckw::cli {

struct StepTime {
  std::string kernel;
  std::vector<std::string> nodes;
  double ms = 0;
  double gflops = 0;
  double gb_per_s = 0;
};

struct Timings {
  std::string device;
  std::string target;
  std::map<std::string, std::int64_t> dims;
  std::int64_t scratch_bytes = 0;
  /// From reading the file to the end of the first run.
  double build_ms = 0;
  /// Of whole runs, from the call to the end of the wait.
  std::vector<double> ms{};
  std::vector<StepTime> steps{};
};

[[nodiscard]] double median(std::vector<double> values);

[[nodiscard]] std::string as_table(const Timings& timings);
[[nodiscard]] std::string as_json(const Timings& timings);

}  // namespace ckw::cli
