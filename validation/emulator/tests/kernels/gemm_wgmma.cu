// C = A * transpose(B) for square bf16 matrices. A producer feeds a ring of two TMA slots, from which a
// warpgroup makes 64 x 32 tiles, 64 of K at a time. The blocks are persistent, and store through TMA.
constexpr int slot_bytes = 12288, staging = 2 * slot_bytes;

static __device__ __forceinline__ unsigned full(int turn) {
  return shared_address(staging + 8192 + turn % 2 * 8);
}
static __device__ __forceinline__ unsigned empty(int turn) { return full(turn) + 16; }
static __device__ __forceinline__ unsigned slot(int turn) { return shared_address(turn % 2 * slot_bytes); }

static __device__ __forceinline__ bool elected() {
  unsigned result;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(result));
  return result;
}

static __device__ __forceinline__ void load(unsigned to, const Map& map, int x, int y, unsigned mbarrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
      "[%4];" ::"r"(to),
      "l"(&map), "r"(x), "r"(y), "r"(mbarrier)
      : "memory");
}

static __device__ __forceinline__ unsigned long long describe(unsigned address) {
  return address / 16 | 64ull << 32 | 1ull << 62;
}

static __device__ __forceinline__ void wgmma(float (&d)[16], unsigned a, unsigned b) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, 1, 0; wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16"
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, p, 1, 1, 0, 0; }"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7]),
        "+f"(d[8]), "+f"(d[9]), "+f"(d[10]), "+f"(d[11]), "+f"(d[12]), "+f"(d[13]), "+f"(d[14]), "+f"(d[15])
      : "l"(describe(a)), "l"(describe(b)));
}

static __device__ __forceinline__ void release(int turn) {
  if (threadIdx.x == 0)
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty(turn)) : "memory");
}

static __device__ __forceinline__ void store(const float (&sums)[16], const Map& c, int x, int y) {
  const int t = threadIdx.x;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int row = t / 32 * 16 + t % 32 / 4 + i % 4 / 2 * 8;
    ((float*)(ckw_shared + staging))[row * 32 + i / 4 * 8 + t % 4 * 2 + i % 2] = sums[i];
  }
  fence_proxy();  // Staged.
  asm volatile("bar.sync 1, 128;" ::: "memory");
  if (t == 0) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&c),
                 "r"(x), "r"(y), "r"(shared_address(staging))
                 : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
  }
  asm volatile("bar.sync 2, 128;" ::: "memory");
}

extern "C" __global__ void __launch_bounds__(256, 1)
    kernel(const __grid_constant__ Map a, const __grid_constant__ Map b, const __grid_constant__ Map c,
           int n) {
  if (threadIdx.x < 4) init(full(0) + threadIdx.x * 8, 1);
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  __syncthreads();
  const int across = n / 32, tiles = n / 64 * across;
  int turn = 0;
  if (threadIdx.x >= 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x >= 160 || !elected()) return;
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      for (int k = 0; k < n; k += 64, ++turn) {
        wait(empty(turn), turn / 2 % 2 ^ 1);
        expect(full(turn), slot_bytes);
        load(slot(turn), a, k, tile / across * 64, full(turn));
        load(slot(turn) + 8192, b, k, tile % across * 32, full(turn));
      }
    }
    return;
  }
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    float sums[16] = {};
    for (int k = 0; k < n; k += 64, ++turn) {
      wait(full(turn), turn / 2 % 2);
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (int byte = 0; byte < 128; byte += 32) wgmma(sums, slot(turn) + byte, slot(turn) + 8192 + byte);
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (k > 0) release(turn - 1);
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
    for (int i = 0; i < 16; ++i) asm volatile("" : "+f"(sums[i])::"memory");
    release(turn - 1);
    store(sums, c, tile % across * 32, tile / across * 64);
  }
}
