// Asking whether a case is supported, without catching an error.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ckw/writer.h"

namespace ckw::ops {

/// Generates the kernel that `write` describes, which takes about a millisecond, and gives the reason if ckw
/// refuses it on this target.
[[nodiscard]] std::optional<std::string> why_unsupported(const Target& target,
                                                         const std::function<void(KernelWriter&)>& write);

}  // namespace ckw::ops
