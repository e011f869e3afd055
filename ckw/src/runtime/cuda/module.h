// Loading a cubin and launching it.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/cuda/driver.h"

namespace ckw::cuda {

/// The queue's handles outlive the code.
[[nodiscard]] std::shared_ptr<backend::Code> load_cubin(const Queue& queue, const Kernel& kernel,
                                                        const backend::Binary& cubin, int compute_units,
                                                        Where where);

}  // namespace ckw::cuda
