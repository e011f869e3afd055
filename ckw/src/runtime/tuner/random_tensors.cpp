#include "runtime/tuner/random_tensors.h"

#include <cmath>
#include <random>

#include "core/fail.h"
#include "core/overlap.h"

namespace ckw {
namespace {

void fill(const TensorView& view, unsigned seed, Where where) {
  const DType dtype = view.desc.dtype();
  const bool narrow = is_integer(dtype) && size_of(dtype) == 1;
  const float low = is_float(dtype) ? -1 : narrow ? static_cast<float>(lowest(dtype).real()) : 0;
  const float high = narrow ? static_cast<float>(highest(dtype).real()) : 1;
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(low, high);
  std::vector<float> values(view.desc.elements());
  for (float& value : values) value = uniform(random);
  if (!is_float(dtype)) {
    for (float& value : values) value = std::round(value);
  }
  view.upload(values, where);
}

TensorDesc desc_for(const Parameter& parameter, const std::map<std::string, std::int64_t>& known,
                    Where where) {
  const auto values = [&](const std::vector<Extent>& extents) {
    std::vector<std::int64_t> all;
    for (const Extent& extent : extents) {
      if (!extent.value && extent.name.empty())
        fail(where, "tune: {} has a run-time dim or stride with no name; pass the arguments", parameter.name);
      if (!extent.value && !known.contains(extent.name))
        fail(where, "tune: TuneOptions::dims needs a size for {}, a dim of {}", extent.name, parameter.name);
      all.push_back(extent.value ? *extent.value : known.at(extent.name));
    }
    return all;
  };
  const TensorSpec& spec = parameter.spec;
  const std::vector<std::int64_t> dims = values(spec.dims);
  const std::int64_t offset = spec.offset.value.value_or(0);
  if (spec.strides.empty()) return TensorDesc(spec.dtype, dims, where).with_offset(offset, where);
  return {spec.dtype, dims, values(spec.strides), offset, spec.blocks, where};
}

}  // namespace

TensorView random_tensor(const Device& device, const TensorDesc& desc, unsigned seed, Where where) {
  TensorView view = device.tensor(desc, where);
  if (may_overlap_itself(desc)) {
    const std::int64_t count = (desc.end_byte() - desc.first_byte()) * 8 / bit_size(desc.dtype());
    fill({view.buffer, TensorDesc(desc.dtype(), {count}, where).with_offset(desc.first_byte(), where)}, seed,
         where);
  } else {
    fill(view, seed, where);
  }
  return view;
}

std::vector<TensorView> tuner::random_arguments(const Device& device, const Kernel& kernel,
                                                const std::map<std::string, std::int64_t>& dims,
                                                Where where) {
  std::vector<TensorView> views;
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.kind == Parameter::Kind::scalar || parameter.batch ||
        parameter.spec.storage == TensorStorage::image)
      fail(where, "tune: it makes only plain tensors, and {} is not one; pass the arguments", parameter.name);
    views.push_back(
        random_tensor(device, desc_for(parameter, dims, where), static_cast<unsigned>(views.size()), where));
  }
  return views;
}

}  // namespace ckw
