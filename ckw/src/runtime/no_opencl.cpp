// Takes the place of the OpenCL back end in a build without it.
#include "ckw/runtime/native.h"
#include "core/fail.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

[[noreturn]] void absent(Where where) {
  fail(ErrorKind::device, where,
       "ckw was built without OpenCL. Install its loader and C++ headers (on Debian and Ubuntu: apt install "
       "ocl-icd-opencl-dev opencl-clhpp-headers) and configure with -DCKW_OPENCL=ON.");
}

}  // namespace

std::vector<backend::Candidate> backend::find_opencl_devices(Where where) { absent(where); }

Device opencl::adopt_queue(_cl_command_queue*, Where where) { absent(where); }
Buffer opencl::adopt_buffer(const Device&, _cl_mem*, Where where) { absent(where); }
TensorView opencl::adopt_image(const Device&, _cl_mem*, const std::vector<std::int64_t>&, Where where) {
  absent(where);
}
_cl_command_queue* opencl::queue_of(const Device&, Where where) { absent(where); }
_cl_mem* opencl::memory_of(const Buffer&, Where where) { absent(where); }

}  // namespace ckw
