// One scalar instruction, on a pair of floats for each thread.
extern "C" __global__ void kernel(const float* in, unsigned* out) {
  $TYPE result;
  asm("$PTX" : "=$CONSTRAINT"(result) : "f"(in[2 * threadIdx.x]), "f"(in[2 * threadIdx.x + 1]));
  out[threadIdx.x] = result;
}
