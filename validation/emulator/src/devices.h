// The emulated devices, with the limits of a T4, an A100 and an H100.
#pragma once

#include <array>

namespace emu {

struct Device {
  const char* name;
  int capability;  // Major times ten, plus minor.
  int shared_per_block;
  int shared_per_multiprocessor;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int l2_bytes;
};

inline constexpr std::array<Device, 3> devices = {{
    {"ckw emulator sm75", 75, 64 << 10, 64 << 10, 1024, 16, 4 << 20},
    {"ckw emulator sm80", 80, 163 << 10, 164 << 10, 2048, 32, 40 << 20},
    {"ckw emulator sm90", 90, 227 << 10, 228 << 10, 2048, 32, 50 << 20},
}};

inline constexpr int multiprocessors = 3;  // Few, so that persistent kernels loop.
inline constexpr int warp_size = 32;
inline constexpr int warpgroup_size = 128;
inline constexpr int max_threads = 1024;
inline constexpr int max_warpgroups = max_threads / warpgroup_size;
inline constexpr int registers_per_block = 64 << 10;
inline constexpr int shared_without_opt_in = 48 << 10;
inline constexpr int max_shared = devices.back().shared_per_block;
inline constexpr int max_parameter_bytes = 32764;

// What a module was compiled for. Only sm_90a has wgmma and setmaxnreg.
struct Architecture {
  int capability = 0;
  bool specific = false;
};

}  // namespace emu
