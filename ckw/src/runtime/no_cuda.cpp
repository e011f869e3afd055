// Takes the place of the CUDA back end in a build without it.
#include "ckw/runtime/cubin.h"
#include "ckw/runtime/native.h"
#include "core/fail.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

[[noreturn]] void absent(Where where) {
  fail(
      ErrorKind::device, where,
      "ckw was built without CUDA. Install the CUDA Toolkit, 12 or later, and configure with -DCKW_CUDA=ON.");
}

}  // namespace

std::vector<backend::Candidate> backend::find_cuda_devices(const CudaLibraries&, Where where) {
  absent(where);
}

Cubin compile_cubin(const Kernel&, const CubinOptions&, Where where) { absent(where); }

Device cuda::adopt_stream(CUctx_st*, CUstream_st*, const CudaLibraries&, Where where) { absent(where); }
Buffer cuda::adopt_buffer(const Device&, std::uint64_t, std::int64_t, Where where) { absent(where); }
CUctx_st* cuda::context_of(const Device&, Where where) { absent(where); }
CUstream_st* cuda::stream_of(const Device&, Where where) { absent(where); }
std::uint64_t cuda::address_of(const Buffer&, Where where) { absent(where); }

}  // namespace ckw
