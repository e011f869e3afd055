// Operators: whole computations with default tile sizes, written with the public writer.
#pragma once

#include "ckw/ops/activations.h"
#include "ckw/ops/attention.h"
#include "ckw/ops/convolution.h"
#include "ckw/ops/fixed_point.h"
#include "ckw/ops/images.h"
#include "ckw/ops/linear.h"
#include "ckw/ops/matmul.h"
#include "ckw/ops/movement.h"
#include "ckw/ops/pooling.h"
#include "ckw/ops/quantized.h"
#include "ckw/ops/reorder.h"
#include "ckw/ops/rows.h"
#include "ckw/ops/sampling.h"
#include "ckw/ops/support.h"
