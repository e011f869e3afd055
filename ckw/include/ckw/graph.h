// Graphs of operators, and the plans that fuse them into kernels. `ckw/runtime/executable.h` runs a plan.
#pragma once

#include "ckw/graph/functions.h"
#include "ckw/graph/graph.h"
#include "ckw/graph/operators.h"
#include "ckw/graph/plan.h"
