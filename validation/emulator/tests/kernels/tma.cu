// Loads the box at the coordinates in[0..4], writes out its in[10] bytes as they lie in shared memory, and
// stores it at in[5..9]. The tensor starts 4 KiB into `out`.
extern "C" __global__ void kernel(const int* in, unsigned char* out, const __grid_constant__ Map map) {
  const unsigned box = shared_address(0), mbarrier = shared_address(4096);
  if (threadIdx.x == 0) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
    init(mbarrier, 1);
    fence_proxy();
    expect(mbarrier, in[10]);
    asm volatile(
        "cp.async.bulk.tensor.$RANKd.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%5], [%6, {$COORDINATES}], [%7];" ::"r"(in[0]),
        "r"(in[1]), "r"(in[2]), "r"(in[3]), "r"(in[4]), "r"(box), "l"(&map), "r"(mbarrier)
        : "memory");
  }
  __syncthreads();
  wait(mbarrier, 0);
  copy_chunks(out, ckw_shared, in[10]);
  if (threadIdx.x == 0) {
    asm volatile(
        "cp.async.bulk.tensor.$RANKd.global.shared::cta.bulk_group [%6, {$COORDINATES}], [%5];" ::"r"(in[5]),
        "r"(in[6]), "r"(in[7]), "r"(in[8]), "r"(in[9]), "r"(box), "l"(&map)
        : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  }
}
