// A warpgroup's matrix instructions. A wgmma reads shared memory and its accumulators only at its wait.

#include <cstring>

#include "block.h"
#include "matrix.h"

namespace emu {
namespace {

constexpr int rows = 64;

struct Wgmma {
  int n;
  int k;
  ProductTypes types;
  std::vector<Slot> d;
  std::vector<Slot> a;  // A descriptor, or four registers.
  Slot b;
  Slot keeps_d;
  std::optional<Slot> a_scale, b_scale, a_transposed, b_transposed;
};

struct SharedOperand {
  // Calls `visit` with the address of each 16 bytes, and the position of their first element.
  template <typename Visit>
  void for_each_chunk(Visit visit) const {
    const int packed = static_cast<int>(SharedMemory::chunk) / bytes_of(format);
    for (int mn = 0; mn < extent; mn += mn_major ? packed : 1) {
      for (int k = 0; k < depth; k += mn_major ? 1 : packed) {
        visit(descriptor.address(mn, k, bytes_of(format), mn_major), mn, k);
      }
    }
  }

  void begin_read(SharedMemory& shared, const SharedMemory::Access& access) const {
    if (descriptor.base_offset != 0)
      fail(CUDA_ERROR_NOT_SUPPORTED, "the emulator does not model base offsets");
    if (swizzled(descriptor.start, descriptor.swizzle) != descriptor.start) {
      fail(CUDA_ERROR_MISALIGNED_ADDRESS,
           "misaligned: a wgmma operand at offset {} of shared memory is not in the first line of its "
           "swizzle pattern",
           descriptor.start - SharedMemory::base);
    }
    for_each_chunk([&](uint32_t address, int, int) {
      shared.begin_read(access, address, static_cast<int>(descriptor.swizzle));
    });
  }

  // A is M x K and B is K x N.
  Matrix end_read(SharedMemory& shared, const Clock& clock, uint16_t site, bool is_a) const {
    Matrix matrix(is_a ? extent : depth, is_a ? depth : extent);
    const uint32_t bytes = bytes_of(format);
    for_each_chunk([&](uint32_t address, int mn, int k) {
      shared.end_read(clock, site, address);
      for (uint32_t offset = 0; offset < SharedMemory::chunk; offset += bytes, ++(mn_major ? mn : k)) {
        uint64_t bits = 0;
        std::memcpy(&bits, SharedMemory::data(address + offset), bytes);
        matrix[is_a ? Position{mn, k} : Position{k, mn}] = decode(bits, format);
      }
    });
    return matrix;
  }

  Descriptor descriptor;
  Format format;
  int extent;
  int depth;
  bool mn_major;
};

// A wgmma between its issue and its wait.
struct InFlight {
  void operator()() {
    Block& block = *threads.front().block;
    const Clock& clock = block.warpgroups[threads.front().id / warpgroup_size].clock;
    if (a_shared) a = a_shared->end_read(block.launch.shared, clock, site, true);
    Matrix sums(rows, b.extent);
    sums.add_product(a, b.end_read(block.launch.shared, clock, site, false), scale);

    auto next = accumulators.begin();
    for (int id = 0; id < warpgroup_size; ++id) {
      for (int i = 0; i < b.extent / 2; ++i, ++next) {
        uint32_t bits = 0;
        if (keeps_d) std::memcpy(&bits, to_pointer(*next), sizeof(bits));
        bits = types.encode_result(decode(bits, types.d) + sums[accumulator_fragment(id, i)]);
        std::memcpy(to_pointer(*next), &bits, sizeof(bits));
        threads[id].accumulators.end_wgmma(threads[id].depth(*next));
      }
    }
  }

  std::span<Thread> threads;
  uint16_t site;
  ProductTypes types;
  Matrix a;
  std::optional<SharedOperand> a_shared;
  SharedOperand b;
  double scale;
  bool keeps_d;
  std::vector<uint64_t> accumulators;  // Addresses, by thread and then by element.
};

uint64_t uniform(std::span<const Thread> threads, Slot slot) {
  for (const Thread& thread : threads) {
    if (thread[slot] != threads.front()[slot]) {
      fail(CUDA_ERROR_LAUNCH_FAILED,
           "divergence: threads {} and {} give a wgmma different operands, {:#x} and {:#x}",
           threads.front().id, thread.id, threads.front()[slot], thread[slot]);
    }
  }
  return threads.front()[slot];
}

void claim_accumulators(Thread& thread, const Wgmma& wgmma) {
  for (const Slot slot : wgmma.d) {
    if (slot.index >= std::ssize(thread.outputs) || !thread.stack.holds(thread.outputs[slot.index], 4)) {
      fail(CUDA_ERROR_NOT_SUPPORTED, "a wgmma's accumulators must be local variables");
    }
    thread.accumulators.begin_wgmma(thread.depth(thread.outputs[slot.index]));
  }
}

void issue(std::span<Thread> threads, Warpgroup& warpgroup, const Wgmma& wgmma) {
  const Thread& first = threads.front();
  const auto immediate = [&](std::optional<Slot> slot, int absent) {
    return slot ? static_cast<int>(first[*slot]) : absent;
  };
  const auto in_shared = [&](Slot slot, Format format, int extent, std::optional<Slot> transposed) {
    return SharedOperand{Descriptor(uniform(threads, slot)), format, extent, wgmma.k,
                         immediate(transposed, 0) != 0};
  };
  InFlight product{threads,
                   first.site,
                   wgmma.types,
                   Matrix(rows, wgmma.k),
                   {},
                   in_shared(wgmma.b, wgmma.types.b, wgmma.n, wgmma.b_transposed),
                   static_cast<double>(immediate(wgmma.a_scale, 1) * immediate(wgmma.b_scale, 1)),
                   uniform(threads, wgmma.keeps_d) != 0,
                   {}};
  std::vector<const Clock*> clocks;
  for (const Thread& thread : threads) {
    clocks.push_back(&thread.clock);
    for (const Slot slot : wgmma.d) product.accumulators.push_back(thread.outputs[slot.index]);
  }
  // Any of the warps may be the first to read, so each must come after the writes.
  warpgroup.clock.known = common_knowledge(clocks);
  SharedMemory& shared = first.block->launch.shared;
  if (wgmma.a.size() == 1) {
    product.a_shared = in_shared(wgmma.a.front(), wgmma.types.a, rows, wgmma.a_transposed);
    product.a_shared->begin_read(shared, {warpgroup.clock, first.site, "wgmma's read of A"});
  } else {
    product.a.gather(threads, wgmma.a, wgmma.types.a, a_fragment);
  }
  product.b.begin_read(shared, {warpgroup.clock, first.site, "wgmma's read of B"});
  warpgroup.wgmmas.add(std::move(product));
}

template <typename Collective>
void together(Thread& thread, const char* what, Collective action) {
  Block& block = *thread.block;
  block.meet(thread, block.warpgroup_of(thread), what, [&](std::span<Thread> threads) {
    action(threads, block.warpgroups[thread.id / warpgroup_size]);
  });
}

Action decode_mma_async(Instruction& in) {
  const auto [m, n, k] = in.shape();
  const ProductTypes types(in);
  const int n_step = types.is_integer() && n > 24 ? 16 : 8;
  if (m != rows || n == 0 || n > 256 || n % n_step != 0 || k * bytes_of(types.a) != 32)
    in.refuse("no such shape");

  const std::vector<Slot> d = in.outputs(n / 2, 32);
  const bool a_in_registers = in.peek() != nullptr && in.peek()->is_vector;
  Wgmma wgmma{
      n,  k,  types, d, a_in_registers ? in.inputs(4, 32) : in.inputs(1, 64), in.input(64), in.input(1),
      {}, {}, {},    {}};
  if (!types.is_integer()) {
    wgmma.a_scale = in.constant();
    wgmma.b_scale = in.constant();
  }
  if (bytes_of(types.a) == 2) {
    if (!a_in_registers) wgmma.a_transposed = in.constant();
    wgmma.b_transposed = in.constant();
  }
  return [=](Thread& thread) {
    claim_accumulators(thread, wgmma);
    together(thread, "wgmma.mma_async",
             [&](std::span<Thread> threads, Warpgroup& warpgroup) { issue(threads, warpgroup, wgmma); });
  };
}

void wait(std::span<Thread> threads, Warpgroup& warpgroup, uint64_t groups) {
  warpgroup.wgmmas.wait(groups);
  warpgroup.exchange.release(warpgroup.clock.stamp(0));
  ++warpgroup.clock.epoch;
  warpgroup.exchange.publish();
  for (Thread& thread : threads) {
    warpgroup.exchange.acquire(thread.clock);
    // The statement may name accumulators as outputs, to keep the compiler from moving their uses.
    for (size_t i = 0; i < thread.outputs.size(); ++i)
      std::memcpy(&thread.slots[i], to_pointer(thread.outputs[i]), 4);
  }
}

}  // namespace

Action decode_wgmma(Instruction& in) {
  if (!in.is("wgmma")) return {};
  in.needs_sm90a();
  const std::string_view operation = in.one_of({"fence", "commit_group", "wait_group", "mma_async"});
  for (const char* modifier : {"sync", "aligned"}) in.expect(modifier);
  if (operation == "mma_async") return decode_mma_async(in);
  if (operation == "fence") {
    return [](Thread& thread) {
      thread.accumulators.fence();
      together(thread, "wgmma.fence", [](std::span<Thread>, Warpgroup&) {});
    };
  }
  if (operation == "commit_group") {
    return [](Thread& thread) {
      together(thread, "wgmma.commit_group",
               [](std::span<Thread>, Warpgroup& warpgroup) { warpgroup.wgmmas.commit(); });
    };
  }
  return [groups = in.constant()](Thread& thread) {
    together(thread, "wgmma.wait_group", [&](std::span<Thread> threads, Warpgroup& warpgroup) {
      wait(threads, warpgroup, thread[groups]);
    });
  };
}

}  // namespace emu
