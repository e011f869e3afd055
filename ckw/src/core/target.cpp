#include "ckw/target.h"

#include <fmt/ranges.h>

#include <utility>

#include "core/fail.h"

namespace ckw {
namespace {

constexpr std::int64_t kib = 1024;

Target cuda(std::string name, int sm, int multiprocessors, std::int64_t shared_bytes) {
  return {.name = std::move(name),
          .language = Language::cuda,
          .sm = sm,
          .hopper = sm == 90,
          .subgroup_size = 32,
          .compute_units = multiprocessors,
          .max_threads = 1024,
          .max_shared_bytes = shared_bytes,
          .max_argument_bytes = 4096};
}

// The CUDA targets count the multiprocessors of a T4, an A100 and an H100 SXM.
std::vector<Target> named_targets() {
  return {
      {.name = "opencl-cpu",
       .cpu = true,
       .vector_bytes = 32,
       .compute_units = 8,
       .max_threads = 256,
       .max_shared_bytes = 256 * kib},
      {.name = "opencl-gpu", .compute_units = 32, .max_threads = 256, .max_shared_bytes = 32 * kib},
      cuda("cuda-sm75", 75, 40, 64 * kib),
      cuda("cuda-sm80", 80, 108, 163 * kib),
      cuda("cuda-sm90a", 90, 132, 227 * kib),
  };
}

}  // namespace

Target Target::named(std::string_view name, Where where) {
  for (Target& target : named_targets()) {
    if (target.name == name) return std::move(target);
  }
  fail(where, "there is no target \"{}\"; the targets are {}", name, fmt::join(names(), ", "));
}

std::vector<std::string> Target::names() {
  std::vector<std::string> result;
  for (Target& target : named_targets()) result.push_back(std::move(target.name));
  return result;
}

}  // namespace ckw
