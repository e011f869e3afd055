// All that is needed to write kernels. Running them needs ckw/runtime.h.
#pragma once

#include "ckw/layout.h"
#include "ckw/ops.h"
#include "ckw/search_space.h"
#include "ckw/writer.h"
