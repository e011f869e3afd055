// Shuffles, atomics and a table, in a block of one and a half warps.
__device__ const int table[3] = {5, 7, 11};

extern "C" __global__ void __launch_bounds__(48) kernel(const int* in, int* out) {
  const int t = threadIdx.x;
  int* shared = (int*)ckw_shared;
  if (t < 8) shared[t] = t == 1 || t == 3 ? 0x7fff : 0;
  __syncthreads();
  const int value = in[t];
  atomicAdd(&shared[0], value);
  atomicMin(&shared[1], value);
  atomicMax(&shared[2], value);
  atomicAnd(&shared[3], value);
  atomicOr(&shared[4], value);
  atomicXor(&shared[5], value);
  atomicExch(&shared[6], 9);
  atomicCAS(&shared[7], 0, 100);
  atomicCAS(&shared[7], 1, 200);
  __syncthreads();
  const unsigned lanes = t < 32 ? ~0u : 0xffffu;
  out[4 * t] = shared[t % 8];
  out[4 * t + 1] = __shfl_xor_sync(lanes, value, 5);
  out[4 * t + 2] = (int)__shfl_sync(lanes, (double)value, 3, 8);
  out[4 * t + 3] = table[t % 3] + __popc(value) + __clz(value) + max(abs(-t), 2);
}
