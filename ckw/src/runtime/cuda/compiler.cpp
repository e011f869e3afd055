#include "runtime/cuda/compiler.h"

#include <cuda.h>

#include <memory>

namespace ckw {
namespace cuda {

Compiler::Compiler(const std::string& path, Where where)
    : library(path.empty() ? fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000) : path,
              fmt::format("Install NVRTC, which is part of the CUDA Toolkit {}, and put its folder in "
                          "LD_LIBRARY_PATH.",
                          CUDA_VERSION / 1000),
              where) {}

std::string Compiler::name() const {
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  return fmt::format("NVRTC {}.{}", major, minor);
}

Cubin Compiler::compile(const Kernel& kernel, bool wide, int sm, const std::vector<const char*>& options,
                        Where where) const {
  const auto check = [&](nvrtcResult status, const char* call) {
    if (status != NVRTC_SUCCESS)
      fail(ErrorKind::device, where, "{} failed with {}", call, get_error_string(status));
  };
  const std::string& source = kernel.source_for(wide);
  nvrtcProgram program = nullptr;
  check(create_program(&program, source.c_str(), (kernel.entry + ".cu").c_str(), 0, nullptr, nullptr),
        "nvrtcCreateProgram");
  const std::unique_ptr<nvrtcProgram, decltype(destroy_program)> owner(&program, destroy_program);

  const std::string architecture =
      fmt::format("--gpu-architecture=sm_{}{}", sm, kernel.target.hopper ? "a" : "");
  std::vector<const char*> flags{architecture.c_str()};
  for (const std::string& option : kernel.build_options) flags.push_back(option.c_str());
  flags.insert(flags.end(), options.begin(), options.end());
  const nvrtcResult status = compile_program(program, static_cast<int>(flags.size()), flags.data());

  Cubin cubin;
  std::size_t size = 0;
  check(get_log_size(program, &size), "nvrtcGetProgramLogSize");
  std::vector<char> log(size + 1);
  check(get_log(program, log.data()), "nvrtcGetProgramLog");
  cubin.log = log.data();
  if (status != NVRTC_SUCCESS) {
    fail(ErrorKind::device, where, "NVRTC rejected {} with {}:\n{}", kernel.entry, get_error_string(status),
         cubin.log);
  }

  check(get_cubin_size(program, &size), "nvrtcGetCUBINSize");
  cubin.image.resize(size);
  check(get_cubin(program, cubin.image.data()), "nvrtcGetCUBIN");
  return cubin;
}

}  // namespace cuda

Cubin compile_cubin(const Kernel& kernel, const CubinOptions& options, Where where) {
  if (kernel.target.language != Language::cuda) {
    fail(where, "{} was written for {}, but a cubin needs a CUDA target", kernel.entry, kernel.target.name);
  }
  const bool wide = options.wide;
  if (kernel.source_for(wide).empty()) fail(where, "{} has no form with 64-bit indices", kernel.entry);

  std::vector<const char*> flags{"--ptxas-options=-v"};
  // A hit in the driver's cache would skip ptxas, and so its report.
  if (CUDA_VERSION >= 13000) flags.push_back("--no-cache");
  return cuda::Compiler(options.nvrtc, where).compile(kernel, wide, kernel.target.sm, flags, where);
}

}  // namespace ckw
