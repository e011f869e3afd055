// Warp 0 hands values to warp 1 through a named barrier, and warp 1 reverses them under __syncwarp.
extern "C" __global__ void kernel(const int* in, int* out) {
  int* shared = (int*)ckw_shared;
  const int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
    shared[lane] = in[lane];
    asm volatile("bar.arrive 3, 64;" ::: "memory");
  } else if (threadIdx.x < 64) {
    asm volatile("bar.sync %0, %1;" ::"r"(3), "n"(64) : "memory");
    shared[32 + lane] = shared[lane] + 1;
    __syncwarp();
    out[lane] = shared[63 - lane];
  }
}
