#include "ckw/runtime/device.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/images.h"
#include "core/launch.h"
#include "runtime/backend.h"

namespace ckw {
namespace {

/// Refuses a target whose code the device cannot run at any size.
void check_runs_on(const Target& target, const DeviceInfo& device, Where where) {
  const Target& own = device.target;
  if (target.language != own.language || target.sm > own.sm || (target.hopper && own.sm != 90)) {
    fail(where, "code for the target {} cannot run on {} ({}), whose own target is {}", target.name,
         device.id, device.name, own.name);
  }
}

}  // namespace

const DeviceInfo& Device::info() const { return backend_->info; }

Target Device::target(std::string_view name, Where where) const {
  Target named = Target::named(name, where);
  check_runs_on(named, info(), where);
  const Target& own = target();
  named.compute_units = own.compute_units;
  named.max_threads = std::min(named.max_threads, own.max_threads);
  named.max_shared_bytes = std::min(named.max_shared_bytes, own.max_shared_bytes);
  named.max_argument_bytes = std::min(named.max_argument_bytes, own.max_argument_bytes);
  named.has_f64 = own.has_f64;
  named.subgroup_size = own.subgroup_size;
  return named;
}

Buffer Device::allocate(std::int64_t bytes, Where where) const {
  if (bytes < 0) fail(where, "cannot allocate {} bytes", bytes);
  if (bytes > info().max_buffer_bytes) {
    fail(ErrorKind::device, where, "a buffer of {} bytes is past the limit max_buffer_bytes of {}, {}", bytes,
         info().id, info().max_buffer_bytes);
  }
  return Buffer(std::make_shared<backend::Memory>(backend_->allocate(bytes, where)));
}

TensorView Device::tensor(const TensorDesc& desc, Where where) const {
  check_in_buffer("the tensor", desc, std::max<std::int64_t>(desc.end_byte(), 0), where);
  return {allocate(desc.end_byte(), where), desc};
}

TensorView Device::image(DType dtype, const std::vector<std::int64_t>& dims, Where where) const {
  const TensorDesc desc(dtype, dims, where);
  static_cast<void>(image_extent(desc, where));
  return {Buffer(std::make_shared<backend::Memory>(backend_->allocate_image(desc, where))), desc};
}

Program Device::build(Kernel kernel, Where where) const {
  check_runs_on(kernel.target, info(), where);
  return {backend_, std::move(kernel), where};
}

std::vector<Program> Device::build(std::vector<Kernel> kernels, const BuildProgress& progress,
                                   Where where) const {
  for (const Kernel& kernel : kernels) check_runs_on(kernel.target, info(), where);
  // While these are held, each build below finds its code ready.
  const auto codes = backend_->builder.codes(kernels, progress, where);
  std::vector<Program> programs;
  programs.reserve(kernels.size());
  for (Kernel& kernel : kernels) programs.push_back(build(std::move(kernel), where));
  return programs;
}

Cache Device::cache(Where where) const { return backend_->builder.cache(where); }

void Device::set_cache(const Cache& cache) const { backend_->builder.set_cache(cache); }

void Device::finish(Where where) const { backend_->finish(where); }

double Device::time(const std::function<void()>& work, Where where) const {
  return backend_->time(work, where);
}

}  // namespace ckw
