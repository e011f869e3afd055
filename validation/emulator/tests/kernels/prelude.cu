// Goes before every test kernel. $NAME in a kernel is filled in by its test.

template <typename T, int N>
struct alignas(sizeof(T) * N) ckw_vec {
  T s[N];
};
using Chunk = ckw_vec<unsigned, 4>;

struct alignas(64) Map {
  unsigned long long opaque[16];
};

extern __shared__ __align__(1024) unsigned char ckw_shared[];

static __device__ __forceinline__ unsigned shared_address(int offset) {
  return (unsigned)__cvta_generic_to_shared(ckw_shared + offset);
}

static __device__ __forceinline__ void copy_chunks(void* to, const void* from, int bytes) {
  for (int i = threadIdx.x; i < bytes / 16; i += blockDim.x) ((Chunk*)to)[i] = ((const Chunk*)from)[i];
}
