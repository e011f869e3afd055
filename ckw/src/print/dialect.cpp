#include "print/dialect.h"

namespace ckw::printing {
namespace {

constexpr Dialect opencl_dialect{
    .types = {"bool", "char", "short", "int", "long", "uchar", "ushort", "uint", "ulong", "ushort", "ushort",
              "float", "double"},
    .spaces = {"__global ", "__local ", "", "__constant "},
    .atomics = {"atomic_add", "atomic_min", "atomic_max", "atomic_and", "atomic_or", "atomic_xor",
                "atomic_xchg", "atomic_cmpxchg"},
    .long_atomics = {"atom_add", "atom_min", "atom_max", "atom_and", "atom_or", "atom_xor", "atom_xchg",
                     "atom_cmpxchg"},
    .long_suffix = "L",
    .float_suffix = "",
    .restrict_keyword = " restrict",
    .function_prefix = "static inline ",
    .table_prefix = "__constant ",
    .thread_id = "get_local_id(0)",
    .group_id = "get_group_id(0)",
    .group_count = "get_num_groups(0)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE)",
    .global_barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .shuffle = "intel_sub_group_shuffle(",
    .shuffle_xor = "intel_sub_group_shuffle_xor(",
};

constexpr std::array<std::string_view, 8> cuda_atomics{"atomicAdd", "atomicMin", "atomicMax",  "atomicAnd",
                                                       "atomicOr",  "atomicXor", "atomicExch", "atomicCAS"};

constexpr Dialect cuda_dialect{
    .types = {"bool", "signed char", "short", "int", "long long", "unsigned char", "unsigned short",
              "unsigned", "unsigned long long", "unsigned short", "unsigned short", "float", "double"},
    .spaces = {},
    .atomics = cuda_atomics,
    .long_atomics = cuda_atomics,
    .long_suffix = "LL",
    .float_suffix = "f",
    .restrict_keyword = " __restrict__",
    .function_prefix = "static __device__ __forceinline__ ",
    .table_prefix = "__device__ const ",
    .thread_id = "threadIdx.x",
    .group_id = "blockIdx.x",
    .group_count = "gridDim.x",
    .barrier = "__syncthreads()",
    .global_barrier = "__syncthreads()",
    .shuffle = "__shfl_sync(0xffffffffu, ",
    .shuffle_xor = "__shfl_xor_sync(0xffffffffu, ",
};

}  // namespace

const Dialect& dialect_of(Language language) {
  return language == Language::cuda ? cuda_dialect : opencl_dialect;
}

}  // namespace ckw::printing
