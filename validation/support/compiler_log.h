// What in a vendor compiler's log fails a test.
#pragma once

#include <string>

#include "support/harness.h"

namespace ckw::test {

/// The lines with a warning, a C75xx note (such as serialised wgmma), or a stack frame or spill that
/// `options` does not allow.
[[nodiscard]] std::string faults_in_log(const std::string& log, const BuildOptions& options);

}  // namespace ckw::test
