// NVRTC. ckw asks it for cubins: a driver older than the toolkit can load those, but not its PTX.
#pragma once

#include <nvrtc.h>

#include <string>
#include <vector>

#include "ckw/runtime/cubin.h"
#include "runtime/cuda/library.h"

namespace ckw::cuda {

struct Compiler {
  /// An empty path means the system's NVRTC.
  Compiler(const std::string& path, Where where);

  /// For compute capability `sm`, with `options` after the kernel's own.
  [[nodiscard]] Cubin compile(const Kernel& kernel, bool wide, int sm,
                              const std::vector<const char*>& options, Where where) const;

  /// With its version.
  [[nodiscard]] std::string name() const;

  Library library;
  CKW_IMPORT(get_version, nvrtcVersion);
  CKW_IMPORT(get_error_string, nvrtcGetErrorString);
  CKW_IMPORT(create_program, nvrtcCreateProgram);
  CKW_IMPORT(destroy_program, nvrtcDestroyProgram);
  CKW_IMPORT(compile_program, nvrtcCompileProgram);
  CKW_IMPORT(get_log_size, nvrtcGetProgramLogSize);
  CKW_IMPORT(get_log, nvrtcGetProgramLog);
  CKW_IMPORT(get_cubin_size, nvrtcGetCUBINSize);
  CKW_IMPORT(get_cubin, nvrtcGetCUBIN);
};

}  // namespace ckw::cuda
