// Each thread copies 16, 8 and 4 bytes, of which it reads fewer and fewer.
extern "C" __global__ void kernel(const unsigned char* in, unsigned char* out) {
  const int t = threadIdx.x;
  const unsigned to = shared_address(32 * t);
  const unsigned char* from = in + 32 * t;
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(t % 17) : "memory");
  asm volatile("cp.async.ca.shared.global [%0+16], [%1+16], %2, %3;" ::"r"(to), "l"(from), "n"(8), "r"(t % 9)
               : "memory");
  asm volatile("cp.async.ca.shared.global [%0+24], [%1+24], 4, %2;" ::"r"(to), "l"(from), "r"(t % 5)
               : "memory");
  asm volatile("cp.async.ca.shared.global [%0+28], [%1+28], 4;" ::"r"(to), "l"(from) : "memory");
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  copy_chunks(out, ckw_shared, 32 * blockDim.x);
}
