#include "runtime/opencl/programs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"

namespace ckw::opencl {
namespace {

void build(const cl::Program& program, const cl::CommandQueue& queue, const Kernel& kernel, Where where) {
  const cl::Device device = query<CL_QUEUE_DEVICE>(queue, where);
  const std::string options = fmt::format("{}", fmt::join(kernel.build_options, " "));
  const cl_int status = program.build({device}, options.c_str());
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail(ErrorKind::device, where, "the OpenCL compiler rejected {}:\n{}", kernel.entry,
         log_of(program, queue, where));
  }
  check(status, "clBuildProgram", where);
}

}  // namespace

cl::Program build_source(const cl::CommandQueue& queue, const Kernel& kernel, const std::string& source,
                         Where where) {
  cl_int status = CL_SUCCESS;
  cl::Program program(query<CL_QUEUE_CONTEXT>(queue, where), source, false, &status);
  check(status, "clCreateProgramWithSource", where);
  build(program, queue, kernel, where);
  return program;
}

cl::Program build_binary(const cl::CommandQueue& queue, const Kernel& kernel, const std::string& image,
                         Where where) {
  cl_int status = CL_SUCCESS;
  const cl::Program::Binaries binaries{std::vector<unsigned char>(image.begin(), image.end())};
  cl::Program program(query<CL_QUEUE_CONTEXT>(queue, where), {query<CL_QUEUE_DEVICE>(queue, where)}, binaries,
                      nullptr, &status);
  check(status, "clCreateProgramWithBinary", where);
  build(program, queue, kernel, where);
  return program;
}

std::string log_of(const cl::Program& program, const cl::CommandQueue& queue, Where where) {
  return program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(query<CL_QUEUE_DEVICE>(queue, where));
}

backend::Binary binary_of(const cl::Program& program, const cl::CommandQueue& queue, Where where) {
  backend::Binary binary{.log = log_of(program, queue, where)};
  cl::Program::Binaries images;
  if (program.getInfo(CL_PROGRAM_BINARIES, &images) != CL_SUCCESS) return binary;
  // An adopted context may have more devices, for which nothing was built.
  const auto built = std::ranges::find_if(images, [](const auto& image) { return !image.empty(); });
  if (built != images.end()) binary.image.assign(built->begin(), built->end());
  return binary;
}

}  // namespace ckw::opencl
