#include "runtime/cuda/module.h"

#include <algorithm>
#include <array>

namespace ckw::cuda {
namespace {

constexpr std::size_t max_map_rank = 5;

/// TMA only moves the bits, so any type of the right size serves.
CUtensorMapDataType map_type(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    default: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
  }
}

CUtensorMapSwizzle map_swizzle(int bytes) {
  switch (bytes) {
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: return CU_TENSOR_MAP_SWIZZLE_NONE;
  }
}

class CudaModule final : public backend::Module {
 public:
  CudaModule(const Queue& queue, CUfunction function, const Kernel& kernel, int compute_units)
      : queue_(queue),
        function_(function),
        kernel_(kernel),
        compute_units_(compute_units),
        maps_(std::ranges::count(kernel.arguments, Argument::Kind::tensor_map, &Argument::kind)),
        pointers_(kernel.arguments.size()) {}

  void launch(const backend::Launch& launch, Where where) override {
    const CurrentContext current = queue_.enter();
    auto map = maps_.begin();
    for (std::size_t i = 0; i < pointers_.size(); ++i) {
      const Argument& argument = kernel_.arguments[i];
      if (launch.memories[i] != nullptr) {
        pointers_[i] = &launch.memories[i]->address;
      } else if (argument.kind == Argument::Kind::tensor_map) {
        encode(*map, argument, launch.bindings, where);
        pointers_[i] = &*map++;
      } else {
        pointers_[i] = &launch.values[i];
      }
    }
    const CUresult status =
        queue_.driver.launch_kernel(function_, static_cast<unsigned>(launch.groups), 1, 1, kernel_.threads, 1,
                                    1, static_cast<unsigned>(kernel_.shared_bytes), queue_.stream,
                                    const_cast<void**>(pointers_.data()), nullptr);
    queue_.driver.check(status, "cuLaunchKernel", where);
  }

 private:
  void encode(CUtensorMap& encoded, const Argument& argument, std::span<const Binding> bindings,
              Where where) const {
    const TensorMap& map = argument.map;
    const std::size_t rank = map.dims.size();
    ensure(rank <= max_map_rank && map.box.size() == rank && map.strides.size() + 1 == rank,
           "a tensor map's axes do not agree");
    std::array<cuuint64_t, max_map_rank> dims{};
    std::array<cuuint64_t, max_map_rank> strides{};
    std::array<cuuint32_t, max_map_rank> box{};
    std::array<cuuint32_t, max_map_rank> steps{};
    for (std::size_t axis = 0; axis < rank; ++axis) {
      // The driver refuses an empty axis, and a kernel reads nothing of an empty tensor.
      dims[axis] = std::max<std::int64_t>(map.dims[axis].evaluate(bindings, compute_units_), 1);
      if (axis > 0) strides[axis - 1] = map.strides[axis - 1].evaluate(bindings, compute_units_);
      box[axis] = map.box[axis];
      steps[axis] = 1;
    }
    const Binding& binding = bindings[argument.parameter];
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a device address as a pointer.
    void* const base = reinterpret_cast<void*>(binding.address + binding.tensor->offset());
    const CUresult status = queue_.driver.tensor_map_encode_tiled(
        &encoded, map_type(binding.tensor->dtype()), static_cast<cuuint32_t>(rank), base, dims.data(),
        strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
        map_swizzle(map.swizzle_bytes), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    queue_.driver.check(status, "cuTensorMapEncodeTiled", where);
  }

  Queue queue_;
  CUfunction function_;
  const Kernel& kernel_;
  int compute_units_;
  // Room for one launch's arguments, which the driver copies before it returns.
  std::vector<CUtensorMap> maps_;
  std::vector<const void*> pointers_;
};

class CudaCode final : public backend::Code {
 public:
  CudaCode(const Queue& queue, int compute_units) : queue_(queue), compute_units_(compute_units) {}

  ~CudaCode() override {
    if (module_ == nullptr) return;
    const CurrentContext current = queue_.enter();
    // Its launches may still be running.
    queue_.driver.stream_synchronize(queue_.stream);
    queue_.driver.module_unload(module_);
  }
  CudaCode(const CudaCode&) = delete;
  CudaCode& operator=(const CudaCode&) = delete;

  void load(const Kernel& kernel, const backend::Binary& cubin, Where where) {
    const Driver& driver = queue_.driver;
    const CurrentContext current = queue_.enter();
    log = cubin.log;
    driver.check(driver.module_load_data(&module_, cubin.image.data()), "cuModuleLoadData", where);
    driver.check(driver.module_get_function(&function_, module_, kernel.entry.c_str()), "cuModuleGetFunction",
                 where);
    // Whatever the size, and never again: no launch can then miss the opt-in or lower it for another.
    driver.check(driver.func_set_attribute(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                           static_cast<int>(kernel.shared_bytes)),
                 "cuFuncSetAttribute", where);
  }

  [[nodiscard]] std::unique_ptr<backend::Module> module(const Kernel& kernel, bool /*wide*/,
                                                        Where /*where*/) const override {
    return std::make_unique<CudaModule>(queue_, function_, kernel, compute_units_);
  }

 private:
  Queue queue_;
  int compute_units_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace

std::shared_ptr<backend::Code> load_cubin(const Queue& queue, const Kernel& kernel,
                                          const backend::Binary& cubin, int compute_units, Where where) {
  auto code = std::make_shared<CudaCode>(queue, compute_units);
  code->load(kernel, cubin, where);
  return code;
}

}  // namespace ckw::cuda
