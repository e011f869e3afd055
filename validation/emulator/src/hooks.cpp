// The functions that a compiled kernel calls: shim.h's, and the compiler's report of each load and store.
//
// Each passes on its own frame address, from which the chain of calls in the kernel is read.

#include <algorithm>
#include <bit>
#include <cstdarg>
#include <cstring>

#include "block.h"

namespace emu {
namespace {

constexpr uint64_t widest_access = Statistics::widest;
// An address this near to the shared array was meant to be in it.
constexpr uint64_t shared_reach = 256 << 10;

Thread& enter(const void* frame) {
  running->site = running->block->launch.sites.at(frame);
  return *running;
}

uint64_t shared_address(uint64_t address) {
  return address - address_of(ckw_shared.data()) + SharedMemory::base;
}

bool near_shared(uint64_t address) { return shared_address(address) + shared_reach < 3 * shared_reach; }

const char* name_of(CkwEmulatorAccess kind) {
  if (kind == ckw_emulator_atomic) return "atomic update";
  return kind == ckw_emulator_load ? "load" : "store";
}

void access_shared(Thread& thread, uint64_t address, uint32_t bytes, CkwEmulatorAccess kind) {
  Launch& launch = thread.block->launch;
  const SharedMemory::Access access = thread.access(name_of(kind));
  if (kind == ckw_emulator_load) launch.shared.read(access, address, bytes);
  if (kind == ckw_emulator_store) launch.shared.write(access, address, bytes);
  if (kind == ckw_emulator_atomic) launch.shared.update_atomically(access, address, bytes);
  launch.warps.add_shared(thread.id, thread.site, kind, static_cast<uint32_t>(address), bytes);
}

// A table of the kernel's, or threadIdx and its kin.
bool is_constant(const Launch& launch, uint64_t address, uint32_t bytes) {
  return launch.request.function.module->extent().holds(address, bytes) ||
         Range{address_of(&ckw_emu_indices), sizeof(Indices)}.holds(address, bytes);
}

void access_device(const void* frame, uint64_t address, uint32_t bytes, CkwEmulatorAccess kind) {
  Launch& launch = running->block->launch;
  if (kind == ckw_emulator_load && is_constant(launch, address, bytes)) return;
  if (!Range{address_of(ckw_shared.data()), ckw_shared.size()}.holds(address, 1)) {
    if (address % bytes == 0 && launch.global.holds(address, bytes)) {
      const Thread& thread = enter(frame);
      launch.warps.add_global(thread.id, thread.site, kind, address, bytes);
      return;
    }
    enter(frame);
    if (!near_shared(address)) launch.global.checked(address, bytes, bytes, name_of(kind));
  }
  access_shared(enter(frame), shared_address(address), bytes, kind);
}

[[gnu::noinline]] void access_slowly(const void* frame, uint64_t address, uint64_t bytes,
                                     CkwEmulatorAccess kind) {
  if (running->stack.holds(address, bytes)) {
    try {
      running->accumulators.touch(running->depth(address), bytes, kind != ckw_emulator_load);
    } catch (const Fault&) {
      enter(frame);
      throw;
    }
    return;
  }
  // An object is moved in the widest pieces that divide it.
  const auto piece = static_cast<uint32_t>(uint64_t{1} << std::countr_zero(bytes | widest_access));
  for (uint64_t offset = 0; offset < bytes; offset += piece)
    access_device(frame, address + offset, piece, kind);
}

// Most accesses are to registers, which here are on the stack.
inline void access(const void* frame, const void* pointer, uint64_t bytes, CkwEmulatorAccess kind) {
  const uint64_t address = address_of(pointer);
  if (address - running->stack.begin < running->stack.size && !running->accumulators.active()) return;
  access_slowly(frame, address, bytes, kind);
}

void* copy(const void* frame, void* to, const void* from, size_t bytes) {
  access(frame, from, bytes, ckw_emulator_load);
  access(frame, to, bytes, ckw_emulator_store);
  return std::memmove(to, from, bytes);
}

// Registers are 2, 4 or 8 bytes; copies of a fixed size need no call.
void copy_register(void* to, const void* from, int bits) {
  if (bits == 16) std::memcpy(to, from, 2);
  if (bits == 32) std::memcpy(to, from, 4);
  if (bits == 64) std::memcpy(to, from, 8);
}

void execute(Thread& thread, const Program& program, va_list arguments) {
  std::array<uint64_t, Program::max_slots> slots;  // Set as far as it is used.
  std::array<uint64_t, Program::max_slots> outputs;
  std::ranges::copy(program.initial, slots.begin());
  size_t output_count = 0;
  for (size_t i = 0; i < program.constraints.size(); ++i) {
    const Constraint constraint = program.constraints[i];
    (constraint.written ? outputs[output_count++] : slots[i]) = va_arg(arguments, unsigned long long);
    if (constraint.written && constraint.read) {
      slots[i] = 0;
      copy_register(&slots[i], to_pointer(outputs[i]), constraint.bits);
    }
  }
  thread.slots = slots.data();
  thread.outputs = std::span(outputs).first(output_count);
  for (const Program::Step& step : program.steps) {
    if (step.guard && (thread[*step.guard] != 0) != step.guard_value) continue;
    ++*step.executions;
    step.action(thread);
  }
  for (size_t i = 0; i < output_count; ++i) {
    copy_register(to_pointer(outputs[i]), &slots[i], program.constraints[i].bits);
  }
}

}  // namespace
}  // namespace emu

using namespace emu;  // What follows has C linkage.

// NOLINTBEGIN(readability-identifier-naming): the linker's names.
extern "C" {

void ckw_emu_asm(int statement, ...) {
  Thread& thread = enter(__builtin_frame_address(0));
  va_list arguments;
  va_start(arguments, statement);
  execute(thread, thread.block->launch.request.function.module->statements()[statement], arguments);
  va_end(arguments);
}

void ckw_emu_copy(void* to, const void* from, size_t bytes) {
  copy(__builtin_frame_address(0), to, from, bytes);
}

void ckw_emu_atomic(void* address, size_t bytes) {
  access_device(__builtin_frame_address(0), address_of(address), static_cast<uint32_t>(bytes),
                ckw_emulator_atomic);
}

uint64_t ckw_emu_shuffle(uint32_t mask, uint64_t value, int lane) {
  Thread& thread = enter(__builtin_frame_address(0));
  ++thread.block->launch.shuffles;
  enum : uint8_t { given, source, received };
  std::array<uint64_t, 3> slots = {value, static_cast<uint64_t>(lane), ~uint64_t{0}};
  thread.slots = slots.data();
  const Team team = thread.block->lanes_of(thread, mask);
  thread.block->meet(thread, team, "a shuffle", [&](std::span<Thread> warp) {
    for (const Thread& member : warp) {
      if (!team.has(member.id) || !team.has(static_cast<int>(member.slots[source]))) continue;
      member.slots[received] = warp[member.slots[source]].slots[given];
    }
  });
  return slots[received];
}

void ckw_emu_sync_block() {
  Thread& thread = enter(__builtin_frame_address(0));
  ++thread.block->launch.block_syncs;
  thread.block->sync_block(thread);
}

void ckw_emu_sync_warp(uint32_t mask) {
  Thread& thread = enter(__builtin_frame_address(0));
  thread.block->sync_lanes(thread, mask);
}

void ckw_emu_trap() {
  enter(__builtin_frame_address(0));
  fail(CUDA_ERROR_LAUNCH_FAILED, "the kernel called __trap");
}

uint64_t ckw_emu_shared_address(const void* pointer) {
  if (near_shared(address_of(pointer))) return shared_address(address_of(pointer));
  enter(__builtin_frame_address(0));
  fail(CUDA_ERROR_INVALID_ADDRESS_SPACE, "__cvta_generic_to_shared of {}, which is not in shared memory",
       pointer);
}

void __wrap___ubsan_handle_divrem_overflow() {
  enter(__builtin_frame_address(0));
  fail(CUDA_ERROR_LAUNCH_FAILED, "integer division by zero");
}

void __wrap___tsan_init() {}

void __wrap___tsan_read_range(const void* address, size_t bytes) {
  access(__builtin_frame_address(0), address, bytes, ckw_emulator_load);
}

void __wrap___tsan_write_range(const void* address, size_t bytes) {
  access(__builtin_frame_address(0), address, bytes, ckw_emulator_store);
}

void* __wrap___tsan_memcpy(void* to, const void* from, size_t bytes) {
  return copy(__builtin_frame_address(0), to, from, bytes);
}

void* __wrap___tsan_memset(void* to, int value, size_t bytes) {
  access(__builtin_frame_address(0), to, bytes, ckw_emulator_store);
  return std::memset(to, value, bytes);
}

#define CKW_EMU_ACCESS_HOOKS(bytes)                                         \
  void __wrap___tsan_read##bytes(const void* address) {                     \
    access(__builtin_frame_address(0), address, bytes, ckw_emulator_load);  \
  }                                                                         \
  void __wrap___tsan_write##bytes(const void* address) {                    \
    access(__builtin_frame_address(0), address, bytes, ckw_emulator_store); \
  }
CKW_EMU_ACCESS_HOOKS(1)
CKW_EMU_ACCESS_HOOKS(2)
CKW_EMU_ACCESS_HOOKS(4)
CKW_EMU_ACCESS_HOOKS(8)
CKW_EMU_ACCESS_HOOKS(16)
}
// NOLINTEND(readability-identifier-naming)
