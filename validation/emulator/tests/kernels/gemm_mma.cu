// C = A * transpose(B) for square bf16 matrices, through a ring of three cp.async slots. Four warps make a
// 64 x 64 tile, 64 of K at a time.
constexpr int stages = 3;

// Rows 0 to 63 are A's, and the rest B's.
static __device__ __forceinline__ unsigned place(int step, int row, int chunk) {
  return shared_address(step % stages * 16384 + row * 128 + (chunk ^ row % 8) * 16);
}

static __device__ __forceinline__ void fetch(const unsigned short* a, const unsigned short* b, int n,
                                             int step) {
  for (int i = threadIdx.x; i < 1024 && step < n / 64; i += 128) {
    const unsigned short* from = (i < 512 ? a : b) + i / 8 % 64 * n + step * 64 + i % 8 * 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(place(step, i / 8, i % 8)), "l"(from)
                 : "memory");
  }
  asm volatile("cp.async.commit_group;" ::: "memory");
}

static __device__ __forceinline__ void load(unsigned (&r)[4], unsigned address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(address)
               : "memory");
}

static __device__ __forceinline__ void mma(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
      " {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

extern "C" __global__ void __launch_bounds__(128)
    kernel(const unsigned short* a, const unsigned short* b, float* c, int n) {
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = blockIdx.x / (n / 64) * 64, column = blockIdx.x % (n / 64) * 64;
  a += row * n;
  b += column * n;
  float sums[8][4] = {};
  for (int step = 0; step < stages - 1; ++step) fetch(a, b, n, step);
  for (int step = 0; step < n / 64; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(stages - 2) : "memory");
    __syncthreads();
    fetch(a, b, n, step + stages - 1);
    for (int chunk = lane / 16; chunk < 8; chunk += 2) {
      unsigned x[4], y[4];
      load(x, place(step, warp * 16 + lane % 16, chunk));
#pragma unroll
      for (int j = 0; j < 8; j += 2) {
        load(y, place(step, 64 + j * 8 + lane % 16, chunk));
        mma(sums[j], x, y[0], y[2]);
        mma(sums[j + 1], x, y[1], y[3]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    c[(row + warp * 16 + lane / 4 + i % 4 / 2 * 8) * n + column + i / 4 * 8 + lane % 4 * 2 + i % 2] =
        sums[i / 4][i % 4];
  }
}
