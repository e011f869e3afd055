// What a kernel is generated for: a language, a shape of code, and the device's limits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/error.h"

namespace ckw {

enum class Language : std::uint8_t { opencl, cuda };

/// Plain data. Start from `Target::named` or `Device::target` and change what differs.
struct Target {
  std::string name;
  Language language = Language::opencl;
  /// CPU-shaped code has one work-item a group, rolled loops over wide vectors, and cache-sized tiles.
  bool cpu = false;
  /// The CUDA compute capability times ten; 0 for OpenCL.
  int sm = 0;
  /// Whether `dot` may use wgmma and TMA, which need `sm_90a`.
  bool hopper = false;
  /// The width of a CPU's vector registers, or of a GPU's widest memory access.
  int vector_bytes = 16;
  /// Threads that can shuffle without shared memory. 1 forces the shared-memory path. In OpenCL, more than 1
  /// needs `cl_intel_subgroups` and `cl_intel_required_subgroup_size`.
  int subgroup_size = 1;
  /// Cores or multiprocessors. Default tile sizes leave work for each.
  int compute_units = 1;
  int max_threads = 256;
  std::int64_t max_shared_bytes = 32768;
  int max_argument_bytes = 1024;
  bool has_f64 = true;

  /// One of `names()`.
  [[nodiscard]] static Target named(std::string_view name, Where where = Where::current());
  /// opencl-cpu, opencl-gpu, cuda-sm75, cuda-sm80 and cuda-sm90a.
  [[nodiscard]] static std::vector<std::string> names();
};

}  // namespace ckw
