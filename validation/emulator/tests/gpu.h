// Runs a test kernel through a CUDA driver and an NVRTC: the emulator's, or NVIDIA's.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

// Calls a function of a loaded library. The second macro lets cuda.h add the version to the name.
#define CKW_CALL(library, function, ...) CKW_CALL_EXPANDED(library, function, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CKW_CALL_EXPANDED(library, function, ...) \
  reinterpret_cast<decltype(function)*>(dlsym(library, #function))(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

namespace probes {

using Bytes = std::vector<uint8_t>;

template <typename T>
Bytes to_bytes(const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const uint8_t*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

// The text of kernels/NAME.cu, with each key of `changes` replaced. A key that is not there is an error.
std::string kernel_text(const std::string& name, const std::map<std::string, std::string>& changes = {});

struct Buffer {
  size_t index = 0;
};

struct TensorMap {
  size_t buffer = 0;
  size_t offset = 0;
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_UINT16;
  std::vector<cuuint64_t> extents;
  std::vector<cuuint64_t> strides;
  std::vector<cuuint32_t> box;
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
};

// A launch of the function `kernel`. Its result is what the last buffer holds afterwards.
struct Job {
  std::string source;  // Without kernels/prelude.cu.
  int capability = 75;
  unsigned blocks = 1;
  unsigned threads = 32;
  unsigned shared_bytes = 0;
  std::vector<Bytes> buffers;
  std::vector<std::variant<Buffer, TensorMap, int>> arguments = {Buffer{0}, Buffer{1}};
  bool opts_in = true;
};

void* load_library(const std::string& path);
std::string real_nvrtc_name();
std::string compile(void* nvrtc, const std::string& source, int capability);

// Its context is current while it lives. Errors are exceptions with the driver's text.
class Gpu {
 public:
  Gpu(void* driver, void* nvrtc, CUdevice device);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  [[nodiscard]] int capability() const;
  [[nodiscard]] Bytes run(const Job& job) const;

 private:
  void check(CUresult result) const;
  void encode(CUtensorMap& result, const TensorMap& map, CUdeviceptr buffer) const;

  void* driver_;
  void* nvrtc_;
  CUdevice device_;
};

}  // namespace probes
