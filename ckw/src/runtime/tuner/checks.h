// Refusing what the tuner cannot work with.
#pragma once

#include "ckw/runtime/tuner.h"

namespace ckw::tuner {

void check_tunable(const Tunable& tunable, Where where);
void check_options(const TuneOptions& options, Where where);

}  // namespace ckw::tuner
