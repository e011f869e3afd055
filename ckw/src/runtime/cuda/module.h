// Loading a cubin and launching it.
#pragma once

#include <memory>

#include "ckw/runtime/cubin.h"
#include "runtime/backend.h"
#include "runtime/cuda/driver.h"

namespace ckw::cuda {

/// The queue's handles and the kernel outlive the module.
[[nodiscard]] std::unique_ptr<backend::Module> load_module(const Queue& queue, const Kernel& kernel,
                                                           const Cubin& cubin, int compute_units,
                                                           Where where);

}  // namespace ckw::cuda
