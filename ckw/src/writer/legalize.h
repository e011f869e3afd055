// Rewrites a finished program so that each value has a type that C has. Only tensors keep the other types.
#pragma once

#include "writer/recorder.h"

namespace ckw::detail {

/// Gives each op its `carrier_type`, spells out the casts, and splits each 128-bit op into one for each word.
void legalize(Recorder& recorder);

}  // namespace ckw::detail
