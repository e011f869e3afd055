// The execution layer: devices, their memory, and building and launching kernels. Link `ckw::runtime`.
#pragma once

#include "ckw/runtime/buffer.h"
#include "ckw/runtime/cache.h"
#include "ckw/runtime/cubin.h"
#include "ckw/runtime/device.h"
#include "ckw/runtime/dlpack.h"
#include "ckw/runtime/host_tensor.h"
#include "ckw/runtime/native.h"
#include "ckw/runtime/program.h"
#include "ckw/runtime/tensor_batch.h"
#include "ckw/runtime/tensor_view.h"
#include "ckw/runtime/variants.h"
