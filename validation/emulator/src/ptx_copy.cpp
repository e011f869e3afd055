// Asynchronous copies: cp.async, and TMA's cp.async.bulk.tensor.

#include <algorithm>
#include <cstring>

#include "block.h"
#include "tensor_map.h"

namespace emu {
namespace {

using Content = SharedMemory::Content;
using Chunks = std::vector<TensorMap::Chunk>;

void fill_shared(uint64_t to, uint32_t size, uint64_t from, uint32_t copied, int fill) {
  std::memset(SharedMemory::data(to), fill, size);
  if (copied != 0) std::memcpy(SharedMemory::data(to), to_pointer(from), copied);
}

void start_copy(Thread& thread, uint64_t to, uint64_t from, uint32_t size, uint32_t copied) {
  Launch& launch = thread.block->launch;
  if (copied > size)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "cp.async of {} bytes cannot read {}", size, copied);
  if (copied != 0) {
    launch.global.checked(from, copied, size, "cp.async");
    launch.warps.add_global(thread.id, thread.site, ckw_emulator_cp_async, from, size);
  }
  launch.shared.begin_write(thread.access("cp.async"), to, size, Content::generic);
  launch.warps.add_shared(thread.id, thread.site, ckw_emulator_cp_async, static_cast<uint32_t>(to), size);
  thread.copies.add([=, &thread, &launch, site = thread.site] {
    fill_shared(to, size, from, copied, 0);
    launch.shared.end_write(thread.clock.stamp(site), to, size);
  });
}

Action decode_cp_async(Instruction& in) {
  in.needs(80);
  if (in.is("commit_group")) return [](Thread& thread) { thread.copies.commit(); };
  if (in.is("wait_all")) return [](Thread& thread) { thread.copies.drain(); };
  if (in.is("wait_group"))
    return [groups = in.constant()](Thread& thread) { thread.copies.wait(thread[groups]); };
  const bool only_16 = in.one_of({"ca", "cg"}) == "cg";
  in.one_of({"shared", "shared::cta"});
  in.expect("global");
  in.maybe({"L2::64B", "L2::128B", "L2::256B"});
  const Address to = in.address();
  const Address from = in.address();
  const Slot size = in.constant();
  const Slot copied = in.peek() != nullptr ? in.input(32) : size;
  return [=](Thread& thread) {
    const uint32_t bytes = thread.u32(size);
    if (bytes != 16 && (only_16 || (bytes != 4 && bytes != 8))) {
      fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "this cp.async cannot copy {} bytes", bytes);
    }
    start_copy(thread, thread.at(to), thread.at(from), bytes, thread.u32(copied));
  };
}

// A kernel's parameters are on each thread's stack.
TensorMap map_at(const Thread& thread, uint64_t address) {
  if (!thread.stack.holds(address, sizeof(CUtensorMap))) {
    thread.block->launch.global.checked(address, sizeof(CUtensorMap), 1, "read of a tensor map");
  }
  return TensorMap::at(address);
}

struct Box {
  TensorMap map;
  std::vector<int32_t> origin;
  Chunks chunks;
};

Box box_of(const Thread& thread, std::span<const Slot> tensor, const Address& shared) {
  Box box{map_at(thread, thread[tensor.front()]), {}, {}};
  for (const Slot slot : tensor.subspan(1)) box.origin.push_back(static_cast<int32_t>(thread[slot]));
  box.chunks = box.map.box_at(box.origin, static_cast<uint32_t>(thread.at(shared)));
  for (const TensorMap::Chunk& chunk : box.chunks) {
    if (chunk.bytes != 0) thread.block->launch.global.checked(chunk.global, chunk.bytes, 1, "TMA access");
  }
  return box;
}

void start_load(Thread& thread, Box loaded, Mbarrier& mbarrier) {
  SharedMemory& shared = thread.block->launch.shared;
  for (const TensorMap::Chunk& chunk : loaded.chunks) {
    shared.begin_write(thread.access("TMA write"), chunk.shared, SharedMemory::chunk, Content::async,
                       loaded.map.swizzle);
  }
  mbarrier.add_copy([&shared, box = std::move(loaded), site = thread.site](Stamp stamp) {
    stamp.site = site;
    for (const TensorMap::Chunk& chunk : box.chunks) {
      fill_shared(chunk.shared, SharedMemory::chunk, chunk.global, chunk.bytes, box.map.fill);
      shared.end_write(stamp, chunk.shared, SharedMemory::chunk);
    }
    return static_cast<uint32_t>(box.chunks.size() * SharedMemory::chunk);
  });
}

void start_store(Thread& thread, const Box& box) {
  if (std::ranges::min(box.origin) < 0)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a TMA store has a negative coordinate");
  SharedMemory& shared = thread.block->launch.shared;
  for (const TensorMap::Chunk& chunk : box.chunks) {
    shared.begin_read(thread.access("TMA read"), chunk.shared, box.map.swizzle);
  }
  const auto data = std::make_shared<std::vector<std::array<std::byte, SharedMemory::chunk>>>();
  thread.bulk_reads.add([&thread, &shared, data, chunks = box.chunks, site = thread.site] {
    for (const TensorMap::Chunk& chunk : chunks) {
      std::memcpy(data->emplace_back().data(), SharedMemory::data(chunk.shared), SharedMemory::chunk);
      shared.end_read(thread.clock, site, chunk.shared);
    }
  });
  thread.bulk_writes.add([data, chunks = box.chunks] {
    for (size_t i = 0; i < chunks.size(); ++i)
      std::copy_n((*data)[i].begin(), chunks[i].bytes, to_pointer(chunks[i].global));
  });
}

Action decode_tensor_copy(Instruction& in) {
  const size_t rank = in.one_of({"1d", "2d", "3d", "4d", "5d"}).front() - '0';
  in.has("tile");
  const bool hinted = in.has("L2::cache_hint");
  Action action;
  if (in.is("global.shared::cta")) {
    in.expect("bulk_group");
    const std::vector<Slot> tensor = in.tensor(rank);
    const Address from = in.address();
    action = [=](Thread& thread) { start_store(thread, box_of(thread, tensor, from)); };
  } else {
    in.one_of({"shared::cluster", "shared::cta"});
    in.expect("global");
    in.expect("mbarrier::complete_tx::bytes");
    const Address to = in.address();
    const std::vector<Slot> tensor = in.tensor(rank);
    const Address mbarrier = in.address();
    action = [=](Thread& thread) {
      start_load(thread, box_of(thread, tensor, to), thread.block->mbarrier(thread, thread.at(mbarrier)));
    };
  }
  if (hinted) in.input(64);
  return action;
}

Action decode_bulk(Instruction& in) {
  in.needs(90);
  if (in.is("tensor")) return decode_tensor_copy(in);
  if (in.is("commit_group")) {
    return [](Thread& thread) {
      thread.bulk_reads.commit();
      thread.bulk_writes.commit();
    };
  }
  in.expect("wait_group");
  return [only_reads = in.has("read"), groups = in.constant()](Thread& thread) {
    thread.bulk_reads.wait(thread[groups]);
    if (!only_reads) thread.bulk_writes.wait(thread[groups]);
  };
}

Action decode_prefetch(Instruction& in) {
  in.needs(90);
  return [address = in.address()](Thread& thread) { map_at(thread, thread.at(address)); };
}

}  // namespace

Action decode_copy(Instruction& in) {
  if (in.is("cp.async.bulk")) return decode_bulk(in);
  if (in.is("cp.async")) return decode_cp_async(in);
  if (in.is("prefetch.tensormap")) return decode_prefetch(in);
  return {};
}

}  // namespace emu
