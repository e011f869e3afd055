// Fills shared memory and the registers, runs ldmatrix or stmatrix, and writes out both.
extern "C" __global__ void kernel(const unsigned char* in, unsigned char* out) {
  copy_chunks(ckw_shared, in, 512);
  Chunk r = ((const Chunk*)(in + 512))[threadIdx.x];
  __syncthreads();
  asm volatile("$PTX"
               : "+r"(r.s[0]), "+r"(r.s[1]), "+r"(r.s[2]), "+r"(r.s[3])
               : "r"(shared_address(threadIdx.x * 5 % 32 * 16))
               : "memory");
  __syncthreads();
  copy_chunks(out, ckw_shared, 512);
  ((Chunk*)(out + 512))[threadIdx.x] = r;
}
