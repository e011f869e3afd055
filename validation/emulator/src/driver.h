// The state behind the exported driver functions. All work is done by the time its call returns.
#pragma once

#include <chrono>
#include <list>
#include <mutex>
#include <optional>

#include "launch.h"

// What cuda.h's handles point at.
struct CUstream_st {};  // NOLINT(readability-identifier-naming)
struct CUevent_st {     // NOLINT(readability-identifier-naming)
  std::optional<std::chrono::steady_clock::time_point> recorded;
};
struct CUgraph_st {  // NOLINT(readability-identifier-naming)
  struct Launch {
    CUfunction function;
    unsigned blocks;
    unsigned threads;
    unsigned shared_bytes;
    std::vector<std::vector<std::byte>> arguments;
  };
  std::vector<Launch> launches;
};
struct CUgraphExec_st : CUgraph_st {};  // NOLINT(readability-identifier-naming)

namespace emu {

// A context has one at a time, which binds all its threads.
struct Capture {
  void record(const LaunchRequest& request, CUfunction function);

  CUstream stream;
  CUgraph_st graph{};
  bool invalidated = false;
};

}  // namespace emu

struct CUctx_st {  // NOLINT(readability-identifier-naming)
  int retained = 0;
  emu::GlobalMemory memory;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
  std::list<emu::Module> modules;
  std::optional<emu::Capture> capture;
  std::list<CUgraph_st> graphs;
  std::list<CUgraphExec_st> instances;
};

namespace emu {

struct Driver {
  static Driver& instance();

  // The calling thread's.
  CUctx_st& context();
  const Device& device() { return devices[&context() - contexts.data()]; }
  void check_stream(CUstream stream);
  // Refuses what a graph would not repeat, and invalidates the capture.
  void check_no_capture(const char* what);

  std::mutex mutex;
  bool initialised = false;
  std::array<CUctx_st, devices.size()> contexts;  // The primary ones; there are no others.
  Stacks stacks;
  Statistics statistics;
};

// Runs the body of an exported function under the lock. A fault becomes its result, and the text that
// cuGetErrorString gives this thread for that result.
CUresult guarded(const std::function<void(Driver&)>& body);

// The element of `owned` that a handle points at.
template <typename T>
auto find_handle(std::list<T>& owned, const void* handle, const char* what) {
  for (auto element = owned.begin(); element != owned.end(); ++element) {
    if (&*element == handle) return element;
  }
  fail(CUDA_ERROR_INVALID_HANDLE, "the current context has no such {}", what);
}

template <typename T>
T& out(T* pointer) {
  require(pointer != nullptr, "the pointer for the result is null");
  return *pointer;
}

}  // namespace emu
