// D = A * transpose(B) + C with one mma.sync. Rows of A and B are 32 bytes apart, whatever K is.
extern "C" __global__ void kernel(const unsigned char* in, $TYPE* out) {
  const int lane = threadIdx.x;
  copy_chunks(ckw_shared, in, 24 * 32);
  __syncthreads();
  unsigned a[4], b[2];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(shared_address(lane % 16 * 32 + lane / 16 * 16))
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2 + 512];"
               : "=r"(b[0]), "=r"(b[1])
               : "r"(shared_address(lane % 8 * 32 + lane / 8 % 2 * 16))
               : "memory");
  $TYPE d[4];
  for (int i = 0; i < 4; ++i) d[i] = i / 2 * 64 + lane * 2 + i % 2;
  asm("$PTX"
      : "+$CONSTRAINT"(d[0]), "+$CONSTRAINT"(d[1]), "+$CONSTRAINT"(d[2]), "+$CONSTRAINT"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  for (int i = 0; i < 4; ++i) out[i / 2 * 64 + lane * 2 + i % 2] = d[i];
}
