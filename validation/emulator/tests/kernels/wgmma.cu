// One wgmma. The input is two descriptors, which count from the start of shared memory, scale-d, and 16 KiB
// for shared memory. When A comes from registers, it is at the start, with rows 32 bytes apart.
extern "C" __global__ void __launch_bounds__(128) kernel(const unsigned long long* in, $TYPE* out) {
  const int t = threadIdx.x;
  copy_chunks(ckw_shared, in + 4, 16384);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  unsigned a[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(shared_address((t / 32 * 16 + t % 16) * 32 + t % 32 / 16 * 16))
               : "memory");
  const unsigned long long base = shared_address(0) / 16;
  const unsigned long long a_descriptor = in[0] + base, b_descriptor = in[1] + base;
  const unsigned keep = (unsigned)in[2];
  $TYPE d[$N / 2];
#pragma unroll
  for (int i = 0; i < $N / 2; ++i) d[i] = 3;
  asm volatile("wgmma.fence.sync.aligned;" : $OUTPUTS::"memory");
  asm volatile("$PTX"
               : $OUTPUTS
               : "l"(a_descriptor), "l"(b_descriptor), "r"(keep), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  asm volatile("wgmma.wait_group.sync.aligned 0;" : $OUTPUTS::"memory");
  const int row = t / 32 * 16 + t % 32 / 4;
#pragma unroll
  for (int i = 0; i < $N / 2; ++i) out[(row + i % 4 / 2 * 8) * $N + i / 4 * 8 + t % 4 * 2 + i % 2] = d[i];
}
