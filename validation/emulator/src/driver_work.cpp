// The driver's functions for memory, streams, events, modules and launches, and those of emulator.h.

#include <algorithm>
#include <cstring>

#include "driver.h"
#include "tensor_map.h"

namespace emu {
namespace {

std::byte* copied_range(Driver& driver, CUdeviceptr address, size_t bytes, CUstream stream) {
  driver.check_stream(stream);
  driver.check_no_capture("a copy");
  GlobalMemory& memory = driver.context().memory;
  if (bytes != 0 && !memory.holds(address, bytes)) {
    fail(CUDA_ERROR_INVALID_VALUE, "out of bounds: copy of {} bytes at {}", bytes, memory.locate(address));
  }
  return to_pointer(address);
}

Function& function_at(Driver& driver, CUfunction handle) {
  auto* function = reinterpret_cast<Function*>(handle);
  if (std::ranges::none_of(driver.context().modules,
                           [&](const Module& module) { return module.owns(function); })) {
    fail(CUDA_ERROR_INVALID_HANDLE, "the current context has no such function");
  }
  return *function;
}

CUevent_st& event_at(Driver& driver, CUevent event) {
  return *find_handle(driver.context().events, event, "event");
}

void check_launch(const LaunchRequest& request) {
  const Function& function = request.function;
  require(request.blocks != 0 && request.blocks <= INT32_MAX, "a grid must have 1 to 2^31 - 1 blocks");
  const uint32_t most_threads = std::min(function.entry->max_threads, max_threads);
  if (request.threads == 0 || request.threads > most_threads) {
    fail(CUDA_ERROR_INVALID_VALUE, "{} takes 1 to {} threads a block, not {}", function.name, most_threads,
         request.threads);
  }
  if (request.shared_bytes > static_cast<uint32_t>(function.max_shared)) {
    fail(CUDA_ERROR_INVALID_VALUE, "{} bytes of shared memory exceed the {} that {} has opted in to",
         request.shared_bytes, function.max_shared, function.name);
  }
  require(request.arguments != nullptr || function.entry->parameters == 0,
          "the kernel's arguments are missing");
}

template <typename Count>
unsigned long long counted(Count count) {
  Driver& driver = Driver::instance();
  const std::scoped_lock lock(driver.mutex);
  return count(driver.statistics);
}

}  // namespace
}  // namespace emu

using emu::Driver;
using emu::find_handle;
using emu::guarded;
using emu::out;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return guarded([&](Driver& driver) {
    driver.check_no_capture("allocation");
    out(address) = driver.context().memory.allocate(bytes);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return guarded([&](Driver& driver) {
    driver.check_no_capture("freeing memory");
    driver.context().memory.free(address);
  });
}

CUresult cuMemHostRegister(void* host, size_t bytes, unsigned flags) {
  return guarded([&](Driver& driver) {
    emu::require(flags == CU_MEMHOSTREGISTER_DEVICEMAP, "only CU_MEMHOSTREGISTER_DEVICEMAP is emulated");
    driver.context().memory.register_host({emu::address_of(host), bytes});
  });
}

CUresult cuMemHostUnregister(void* host) {
  return guarded([&](Driver& driver) { driver.context().memory.unregister_host(emu::address_of(host)); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) {
  return guarded([&](Driver& driver) {
    emu::require(flags == 0 && driver.context().memory.is_registered(emu::address_of(host), 1),
                 "the memory must be registered, and the flags 0");
    out(address) = emu::address_of(host);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return guarded([&](Driver& driver) {
    std::copy_n(static_cast<const std::byte*>(from), bytes, emu::copied_range(driver, to, bytes, stream));
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return guarded([&](Driver& driver) {
    std::copy_n(emu::copied_range(driver, from, bytes, stream), bytes, static_cast<std::byte*>(to));
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return guarded([&](Driver& driver) {
    emu::require(flags <= CU_STREAM_NON_BLOCKING, "there is no such stream flag");
    out(stream) = &driver.context().streams.emplace_back();
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return guarded([&](Driver& driver) {
    auto& streams = driver.context().streams;
    streams.erase(find_handle(streams, stream, "stream"));
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return guarded([&](Driver& driver) {
    driver.check_stream(stream);
    driver.check_no_capture("waiting");
  });
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return guarded([&](Driver& driver) { out(event) = &driver.context().events.emplace_back(); });
}

CUresult cuEventDestroy(CUevent event) {
  return guarded([&](Driver& driver) {
    auto& events = driver.context().events;
    events.erase(find_handle(events, event, "event"));
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return guarded([&](Driver& driver) {
    driver.check_stream(stream);
    driver.check_no_capture("an event");
    emu::event_at(driver, event).recorded = std::chrono::steady_clock::now();
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return guarded([&](Driver& driver) { emu::event_at(driver, event); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return guarded([&](Driver& driver) {
    const auto first = emu::event_at(driver, start).recorded;
    const auto last = emu::event_at(driver, end).recorded;
    if (!first || !last) emu::fail(CUDA_ERROR_INVALID_HANDLE, "an event has not been recorded");
    out(milliseconds) = std::chrono::duration<float, std::milli>(*last - *first).count();
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return guarded([&](Driver& driver) {
    emu::require(image != nullptr, "the image is null");
    driver.check_no_capture("loading a module");
    out(module) = reinterpret_cast<CUmodule>(
        &driver.context().modules.emplace_back(static_cast<const char*>(image), driver.device()));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return guarded([&](Driver& driver) {
    auto& modules = driver.context().modules;
    modules.erase(find_handle(modules, module, "module"));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return guarded([&](Driver& driver) {
    emu::require(name != nullptr, "the name is null");
    out(function) = reinterpret_cast<CUfunction>(
        &find_handle(driver.context().modules, module, "module")->function(name));
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return guarded([&](Driver& driver) {
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      emu::fail(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no attribute {}", static_cast<int>(attribute));
    }
    const int limit = driver.device().shared_per_block;
    if (value < 0 || value > limit) {
      emu::fail(CUDA_ERROR_INVALID_VALUE, "a block can have {} bytes of shared memory, not {}", limit, value);
    }
    emu::function_at(driver, function).max_shared = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return guarded([&](Driver& driver) {
    driver.check_stream(stream);
    if (blocks_y != 1 || blocks_z != 1 || threads_y != 1 || threads_z != 1 || extra != nullptr) {
      emu::fail(CUDA_ERROR_NOT_SUPPORTED, "the emulator launches along x only, with an array of arguments");
    }
    const emu::LaunchRequest request{emu::function_at(driver, function), blocks_x, threads_x, shared_bytes,
                                     arguments};
    emu::check_launch(request);
    if (auto& capture = driver.context().capture; capture && capture->stream == stream) {
      capture->record(request, function);
    } else {
      emu::launch(request, driver.context().memory, driver.stacks, driver.statistics);
    }
  });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* base,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  return guarded([&](Driver& driver) {
    if (driver.device().capability < 90)
      emu::fail(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need compute capability 9.0");
    emu::encode_tiled(map,
                      {type, rank, base, extents, strides, box, steps, interleave, swizzle, promotion, fill});
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

unsigned long long ckw_emulator_instructions(const char* prefix) {
  return emu::counted([&](const emu::Statistics& statistics) {
    uint64_t total = 0;
    for (const auto& [mnemonic, count] : statistics.instructions)
      total += mnemonic.starts_with(prefix) ? count : 0;
    return total;
  });
}

unsigned long long ckw_emulator_global_accesses(CkwEmulatorAccess kind, int bytes) {
  return emu::counted(
      [&](const emu::Statistics& statistics) { return statistics.global_accesses.at(kind).at(bytes); });
}

unsigned long long ckw_emulator_bank_conflicts(CkwEmulatorAccess kind) {
  return emu::counted([&](const emu::Statistics& statistics) { return statistics.bank_conflicts.at(kind); });
}

unsigned long long ckw_emulator_sectors(CkwEmulatorAccess kind) {
  return emu::counted([&](const emu::Statistics& statistics) { return statistics.sectors.at(kind); });
}
