// The emulator, as its tests use it.
#pragma once

#include <gmock/gmock.h>

#include "emulator.h"
#include "probes.h"

namespace probes {

inline void* emulator() { return load_library(CKW_EMULATOR_PATH); }

inline Gpu emulated(int capability) {
  return {emulator(), emulator(), capability == 75 ? 0 : capability / 10 - 7};
}

// On the oldest device that takes the job.
inline Bytes emulate(const Job& job) { return emulated(job.capability).run(job); }

inline std::string fault_of(const Job& job) {
  try {
    emulate(job);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no fault";
}

// A kernel with the given body, and buffers `in` and `out` of 256 ints.
inline Job small_job(const std::string& body, unsigned threads = 32, int capability = 75) {
  return {.source =
              "extern \"C\" __global__ void kernel(const int* in, int* out) {\n"
              "const int t = threadIdx.x; int* shared = (int*)ckw_shared;\n" +
              body + "\n}",
          .capability = capability,
          .threads = threads,
          .shared_bytes = 8192,
          .buffers = {Bytes(1024), Bytes(1024)}};
}

}  // namespace probes
