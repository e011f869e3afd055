// A warp's matrix instructions: ldmatrix, stmatrix and mma.sync.

#include <cstring>

#include "block.h"
#include "matrix.h"

namespace emu {
namespace {

struct MatrixMove {
  bool is_load;
  bool transposed;
  Address address;
  std::vector<Slot> registers;
};

// Eight lanes give the addresses of one matrix's rows.
std::array<uint32_t, 8> check_rows(std::span<Thread> lanes, const MatrixMove& move) {
  Launch& launch = lanes.front().block->launch;
  std::array<uint32_t, 8> rows{};
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint64_t address = lanes[i].at(move.address);
    Thread* const caller = std::exchange(running, &lanes[i]);  // So that a fault names the right lane.
    if (move.is_load) {
      launch.shared.read(lanes[i].access("ldmatrix row"), address, SharedMemory::chunk);
    } else {
      launch.shared.write(lanes[i].access("stmatrix row"), address, SharedMemory::chunk);
    }
    running = caller;
    rows[i] = static_cast<uint32_t>(address);
  }
  launch.statistics.bank_conflicts[move.is_load ? ckw_emulator_ldmatrix : ckw_emulator_stmatrix] +=
      bank_conflicts(rows, SharedMemory::chunk);
  return rows;
}

void move_matrices(std::span<Thread> warp, const MatrixMove& move) {
  for (size_t matrix = 0; matrix < move.registers.size(); ++matrix) {
    const std::array<uint32_t, 8> rows = check_rows(warp.subspan(matrix * 8, 8), move);
    for (const Thread& thread : warp) {
      auto* halves = reinterpret_cast<std::byte*>(&thread[move.registers[matrix]]);
      for (int element = 0; element < 2; ++element) {
        const Position at = matrix_fragment(thread.lane(), element, move.transposed);
        std::byte* in_memory = SharedMemory::data(rows[at.row] + 2 * at.column);
        std::byte* in_register = element == 0 ? halves : halves + 2;
        std::memcpy(move.is_load ? in_register : in_memory, move.is_load ? in_memory : in_register, 2);
      }
    }
  }
}

Action decode_move(Instruction& in, bool is_load) {
  in.needs(is_load ? 75 : 90);
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) in.expect(modifier);
  in.one_of({"shared", "shared::cta"});
  const size_t count = in.one_of({"x1", "x2", "x4"}).back() - '0';
  MatrixMove move{is_load, in.has("trans"), {}, {}};
  if (is_load) move.registers = in.outputs(count, 32);
  move.address = in.address();
  if (!is_load) move.registers = in.inputs(count, 32);
  return [=](Thread& thread) {
    thread.block->meet(thread, thread.block->warp_of(thread), is_load ? "ldmatrix" : "stmatrix",
                       [&](std::span<Thread> warp) { move_matrices(warp, move); });
  };
}

struct Mma {
  std::array<int, 3> shape;
  ProductTypes types;
  std::vector<Slot> d, a, b, c;
};

void multiply(std::span<Thread> warp, const Mma& mma) {
  const auto [m, n, k] = mma.shape;
  Matrix a(m, k);
  Matrix b(k, n);
  Matrix sums(m, n);
  a.gather(warp, mma.a, mma.types.a, a_fragment);
  b.gather(warp, mma.b, mma.types.b, b_fragment);
  sums.gather(warp, mma.c, mma.types.d, [](int lane, int i, int) { return accumulator_fragment(lane, i); });
  sums.add_product(a, b, 1);
  for (const Thread& thread : warp) {
    for (int i = 0; i < std::ssize(mma.d); ++i) {
      thread[mma.d[i]] = mma.types.encode_result(sums[accumulator_fragment(thread.lane(), i)]);
    }
  }
}

Action decode_mma(Instruction& in) {
  for (const char* modifier : {"sync", "aligned"}) in.expect(modifier);
  const std::array<int, 3> shape = in.shape();
  const auto [m, n, k] = shape;
  if (!in.is("row.col")) in.refuse("expected .row.col");
  const ProductTypes types(in);
  in.expect(types.is_integer() ? "s32" : "f32");

  // K is 16 or 32 bytes. Turing has only the shorter, for f16 and for 8 rows of integers.
  const int k_bytes = k * bytes_of(types.a);
  const bool turing_integer = m == 8 && types.is_integer() && k_bytes == 16;
  if (n != 8 || (!turing_integer && (m != 16 || (k_bytes != 16 && k_bytes != 32))))
    in.refuse("no such shape");
  in.needs(turing_integer || (types.a == Format::f16 && k_bytes == 16) ? 75 : 80);

  const int sums = m * n / warp_size;
  const Mma mma{shape,
                types,
                in.outputs(sums, 32),
                in.inputs(m * k / types.packed() / warp_size, 32),
                in.inputs(k * n / types.packed() / warp_size, 32),
                in.inputs(sums, 32)};
  return [=](Thread& thread) {
    thread.block->meet(thread, thread.block->warp_of(thread), "mma.sync",
                       [&](std::span<Thread> warp) { multiply(warp, mma); });
  };
}

}  // namespace

Action decode_matrix(Instruction& in) {
  if (in.is("ldmatrix")) return decode_move(in, true);
  if (in.is("stmatrix")) return decode_move(in, false);
  if (in.is("mma")) return decode_mma(in);
  return {};
}

}  // namespace emu
