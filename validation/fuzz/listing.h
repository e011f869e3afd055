// A random kernel as text, from which to write a test.
#pragma once

#include <string>

#include "fuzz/cases.h"

namespace ckw::fuzz {

/// The ops that are not dead, one a line, with the arguments that they use.
[[nodiscard]] std::string listing(Case written);

}  // namespace ckw::fuzz
