#include "launch.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

#include "block.h"

namespace emu {
namespace {

constexpr size_t stack_bytes = 1 << 20;  // Twice the local memory that CUDA allows a thread.
constexpr size_t guard_bytes = 64 << 10;

Order make_order(std::string_view name, uint32_t threads) {
  Order order{std::vector<uint16_t>(threads), std::vector<uint16_t>(threads)};
  std::iota(order.threads.begin(), order.threads.end(), 0);
  std::minstd_rand random(threads);  // Runs must repeat.
  if (name == "reverse") {
    std::ranges::reverse(order.threads);
  } else if (name == "random") {
    std::ranges::shuffle(order.threads, random);
  } else if (name == "warps") {
    const auto middle_warp = static_cast<ptrdiff_t>(threads / warp_size / 2) * warp_size;
    std::ranges::rotate(order.threads, order.threads.begin() + middle_warp);
  } else if (name != "forward") {
    fail(CUDA_ERROR_INVALID_VALUE, "CKW_EMULATOR_ORDER is {}, not forward, reverse, warps or random", name);
  }
  for (uint32_t rank = 0; rank < threads; ++rank)
    order.ranks[order.threads[rank]] = static_cast<uint16_t>(rank);
  return order;
}

std::vector<Order> make_orders(uint32_t threads) {
  const char* chosen = std::getenv("CKW_EMULATOR_ORDER");
  if (chosen != nullptr) return {make_order(chosen, threads)};
  return {make_order("random", threads), make_order("forward", threads), make_order("reverse", threads),
          make_order("warps", threads)};
}

// Calls `visit` with the offset of each call in the module, innermost first.
template <typename Visit>
void walk_calls(const void* frame, Range code, Visit visit) {
  struct Frame {
    const Frame* caller;
    uint64_t return_address;
  };
  for (const auto* at = static_cast<const Frame*>(frame); code.holds(at->return_address, 1);
       at = at->caller) {
    visit(static_cast<uint32_t>(at->return_address - 1 - code.begin));
  }
}

}  // namespace

Stacks::Stacks() : mapping_(max_threads * stack_bytes) {
  for (size_t i = 0; i < max_threads; ++i)
    mprotect(mapping_.data() + i * stack_bytes, guard_bytes, PROT_NONE);
}

Range Stacks::of(int thread) const {
  // Tops at the same offset in their pages would all compete for a few cache sets.
  const size_t stagger = static_cast<size_t>(thread % 64) * 832;
  return {address_of(mapping_.data()) + thread * stack_bytes + guard_bytes,
          stack_bytes - guard_bytes - stagger};
}

uint16_t Sites::at(const void* frame) {
  uint64_t hash = 0;
  walk_calls(frame, module_.extent(), [&](uint32_t call) { hash = (hash + call) * 0x9e3779b97f4a7c15; });
  const auto [entry, is_new] = by_hash_.try_emplace(hash, static_cast<uint16_t>(chains_.size()));
  if (is_new) {
    if (chains_.size() > UINT16_MAX) fail(CUDA_ERROR_NOT_SUPPORTED, "the kernel has too many call sites");
    std::vector<uint32_t>& chain = chains_.emplace_back();
    walk_calls(frame, module_.extent(), [&](uint32_t call) { chain.push_back(call); });
  }
  return entry->second;
}

void launch(const LaunchRequest& request, GlobalMemory& global, const Stacks& stacks,
            Statistics& statistics) {
  Module& module = *request.function.module;
  statistics = {};
  for (Program& statement : module.statements()) {
    for (Program::Step& step : statement.steps) step.executions = &statistics.instructions[step.mnemonic];
  }
  Launch state{request,
               global,
               stacks,
               statistics,
               SharedMemory(request.shared_bytes),
               WarpCounter(statistics),
               Sites(module),
               make_orders(request.threads)};
  for (uint32_t index = 0; index < request.blocks; ++index) Block(state, index).run();
  std::fflush(stdout);
}

}  // namespace emu
