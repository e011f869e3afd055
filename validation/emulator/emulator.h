// What the CUDA emulator counted during the last launch of this process.
//
// The emulator itself is used through the CUDA driver and NVRTC functions that its library exports.
#pragma once

extern "C" {

enum CkwEmulatorAccess : unsigned char {
  ckw_emulator_load,  // An ordinary C++ load.
  ckw_emulator_store,
  ckw_emulator_atomic,
  ckw_emulator_cp_async,
  ckw_emulator_ldmatrix,
  ckw_emulator_stmatrix,
};

// Executions of the inline PTX instructions whose mnemonic starts with `prefix`, such as "mma.sync" or
// "cp.async.cg". Every thread counts, so one warp's mma is 32. __syncthreads counts as "bar.sync", and the
// shuffles as "shfl.sync".
unsigned long long ckw_emulator_instructions(const char* prefix);

// Accesses to global memory, by single threads, that were `bytes` wide (1, 2, 4, 8 or 16).
unsigned long long ckw_emulator_global_accesses(CkwEmulatorAccess kind, int bytes);

// The 32-byte sectors of global memory that each warp's access touched, added up. TMA's are not counted.
unsigned long long ckw_emulator_sectors(CkwEmulatorAccess kind);

// Passes through the shared-memory banks beyond those that conflict-free accesses would take.
unsigned long long ckw_emulator_bank_conflicts(CkwEmulatorAccess kind);
}
