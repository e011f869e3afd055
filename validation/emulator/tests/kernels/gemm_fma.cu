// C = A * transpose(B) for square f32 matrices. 256 threads make a 64 x 64 tile, 16 of K at a time.
using Four = ckw_vec<float, 4>;

extern "C" __global__ void __launch_bounds__(256) kernel(const float* a, const float* b, float* c, int n) {
  float* tiles = (float*)ckw_shared;  // A, then B, each as 16 x 64.
  const int t = threadIdx.x;
  const int row = blockIdx.x / (n / 64) * 64, column = blockIdx.x % (n / 64) * 64;
  float sums[4][4] = {};
  for (int k = 0; k < n; k += 16) {
    const Four from_a = *(const Four*)(a + (row + t % 64) * n + k + t / 64 * 4);
    const Four from_b = *(const Four*)(b + (column + t % 64) * n + k + t / 64 * 4);
    for (int i = 0; i < 4; ++i) {
      tiles[(t / 64 * 4 + i) * 64 + t % 64] = from_a.s[i];
      tiles[1024 + (t / 64 * 4 + i) * 64 + t % 64] = from_b.s[i];
    }
    __syncthreads();  // Filled.
    for (int step = 0; step < 16; ++step) {
      const Four x = *(const Four*)(tiles + step * 64 + t / 16 * 4);
      const Four y = *(const Four*)(tiles + 1024 + step * 64 + t % 16 * 4);
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += x.s[i / 4] * y.s[i % 4];
    }
    __syncthreads();  // Used up.
  }
  for (int i = 0; i < 4; ++i) {
    float* to = c + (row + t / 16 * 4 + i) * n + column + t % 16 * 4;
    *(Four*)to = Four{{sums[i][0], sums[i][1], sums[i][2], sums[i][3]}};
  }
}
