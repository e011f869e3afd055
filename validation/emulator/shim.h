// CUDA's built-in names, for a kernel that is compiled as host C++.
//
// Every kernel pays for parsing this file, so it includes nothing, and maths functions are bound to the C
// library by their assembler names instead of being wrapped.

#define __global__
#define __device__
#define __host__
#define __shared__
#define __constant__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define CKW_EMU_UNCHECKED __attribute__((no_sanitize("thread")))

typedef __SIZE_TYPE__ size_t;

namespace ckw_emu {

using u64 = unsigned long long;

struct Index {
  unsigned x;
};

extern "C" {
void ckw_emu_asm(int statement, ...);
void ckw_emu_copy(void* to, const void* from, size_t bytes);
void ckw_emu_atomic(void* address, size_t bytes);
u64 ckw_emu_shuffle(unsigned mask, u64 value, int lane);
}

template <typename T>
constexpr bool is_float = false;
template <>
constexpr bool is_float<float> = true;
template <>
constexpr bool is_float<double> = true;
template <typename T>
constexpr bool is_float<const T> = is_float<T>;

template <typename T, int Bytes, bool Float>
constexpr bool fits = sizeof(T) == Bytes && is_float<T> == Float;

template <long long N>
constexpr u64 constant = N;

template <typename To, typename From>
CKW_EMU_UNCHECKED To pun(From value) {
  To result = 0;
  __builtin_memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return result;
}

// Keeps a parameter out of template argument deduction, so that it converts as with CUDA's overloads.
template <typename T>
struct Same {
  using Type = T;
};

template <typename T>
CKW_EMU_UNCHECKED T argument(void* bytes) {
  T value;
  __builtin_memcpy(&value, bytes, sizeof(T));
  return value;
}

template <int... I>
struct Sequence {};
template <int N, int... I>
struct Count : Count<N - 1, N - 1, I...> {};
template <int... I>
struct Count<0, I...> : Sequence<I...> {};

template <typename... A, int... I>
CKW_EMU_UNCHECKED void call(void (*kernel)(A...), void** arguments, Sequence<I...>) {
  kernel(argument<A>(arguments[I])...);
}

template <typename Kernel>
struct Signature;
template <typename... A>
struct Signature<void(A...)> {
  using Indices = Count<sizeof...(A)>;
  static constexpr int count = sizeof...(A);
  static constexpr int sizes[] = {sizeof(A)..., 0};
  static constexpr int bytes() {
    int end = 0;
    ((end = (end + alignof(A) - 1) / alignof(A) * alignof(A) + sizeof(A)), ...);
    return end;
  }
};

// Mirrored by Entry in src/module.h.
struct Entry {
  void (*run)(void** arguments);
  int parameters;
  int parameter_bytes;
  int max_threads;
  const int* parameter_sizes;
};

template <auto& Kernel, typename Type>
CKW_EMU_UNCHECKED void run(void** arguments) {
  call(Kernel, arguments, typename Signature<Type>::Indices{});
}

template <auto& Kernel, typename Type>
constexpr Entry entry(int max_threads = 1024, int = 0) {
  return {run<Kernel, Type>, Signature<Type>::count, Signature<Type>::bytes(), max_threads,
          Signature<Type>::sizes};
}

}  // namespace ckw_emu

// Mirrored by Indices in src/block.h.
extern "C" const ckw_emu::Index ckw_emu_indices[4];
#define threadIdx ckw_emu_indices[0]
#define blockIdx ckw_emu_indices[1]
#define blockDim ckw_emu_indices[2]
#define gridDim ckw_emu_indices[3]

extern "C" int printf(const char* format, ...);
void __syncthreads() __asm__("ckw_emu_sync_block");
void __syncwarp(unsigned mask = ~0u) __asm__("ckw_emu_sync_warp");
void __trap() __asm__("ckw_emu_trap");
size_t __cvta_generic_to_shared(const void* pointer) __asm__("ckw_emu_shared_address");

// One block runs at a time, and a write is in memory at once.
inline void __threadfence() {}

template <typename T>
auto __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  const int source = (threadIdx.x & 31 & -width) | (lane & (width - 1));
  return ckw_emu::pun<decltype(+value)>(
      ckw_emu::ckw_emu_shuffle(mask, ckw_emu::pun<ckw_emu::u64>(+value), source));
}

template <typename T>
auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  const int self = threadIdx.x & 31;
  const int source = (self ^ bits) & 31;
  return __shfl_sync(mask, value, source > (self | (width - 1)) ? self : source);
}

#define CKW_EMU_ATOMIC(name, result)                                            \
  template <typename T>                                                         \
  CKW_EMU_UNCHECKED T name(T* address, typename ckw_emu::Same<T>::Type value) { \
    ckw_emu::ckw_emu_atomic(address, sizeof(T));                                \
    const T old = *address;                                                     \
    *address = result;                                                          \
    return old;                                                                 \
  }
CKW_EMU_ATOMIC(atomicAdd, old + value)
CKW_EMU_ATOMIC(atomicMin, value < old ? value : old)
CKW_EMU_ATOMIC(atomicMax, value > old ? value : old)
CKW_EMU_ATOMIC(atomicAnd, (old & value))
CKW_EMU_ATOMIC(atomicOr, old | value)
CKW_EMU_ATOMIC(atomicXor, old ^ value)
CKW_EMU_ATOMIC(atomicExch, value)

template <typename T>
CKW_EMU_UNCHECKED T atomicCAS(T* address, typename ckw_emu::Same<T>::Type expected,
                              typename ckw_emu::Same<T>::Type value) {
  ckw_emu::ckw_emu_atomic(address, sizeof(T));
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}

#define CKW_EMU_MATHS(name, float_parameters, double_parameters) \
  extern "C" float name##f float_parameters;                     \
  extern "C" double name double_parameters;                      \
  float name float_parameters __asm__(#name "f");
#define CKW_EMU_UNARY(name) CKW_EMU_MATHS(name, (float), (double))
#define CKW_EMU_BINARY(name) CKW_EMU_MATHS(name, (float, float), (double, double))
// clang-format off
CKW_EMU_UNARY(exp) CKW_EMU_UNARY(exp2) CKW_EMU_UNARY(exp10) CKW_EMU_UNARY(expm1) CKW_EMU_UNARY(log)
CKW_EMU_UNARY(log2) CKW_EMU_UNARY(log10) CKW_EMU_UNARY(log1p) CKW_EMU_UNARY(sqrt) CKW_EMU_UNARY(cbrt)
CKW_EMU_UNARY(sin) CKW_EMU_UNARY(cos) CKW_EMU_UNARY(tan) CKW_EMU_UNARY(asin) CKW_EMU_UNARY(acos)
CKW_EMU_UNARY(atan) CKW_EMU_UNARY(sinh) CKW_EMU_UNARY(cosh) CKW_EMU_UNARY(tanh) CKW_EMU_UNARY(asinh)
CKW_EMU_UNARY(acosh) CKW_EMU_UNARY(atanh) CKW_EMU_UNARY(erf) CKW_EMU_UNARY(erfc) CKW_EMU_UNARY(tgamma)
CKW_EMU_UNARY(lgamma) CKW_EMU_UNARY(fabs) CKW_EMU_UNARY(floor) CKW_EMU_UNARY(ceil) CKW_EMU_UNARY(trunc)
CKW_EMU_UNARY(round) CKW_EMU_UNARY(rint) CKW_EMU_UNARY(nearbyint)
CKW_EMU_BINARY(pow) CKW_EMU_BINARY(atan2) CKW_EMU_BINARY(hypot) CKW_EMU_BINARY(fmod) CKW_EMU_BINARY(remainder)
CKW_EMU_BINARY(copysign) CKW_EMU_BINARY(nextafter) CKW_EMU_BINARY(fmin) CKW_EMU_BINARY(fmax)
CKW_EMU_MATHS(fma, (float, float, float), (double, double, double))
CKW_EMU_MATHS(ldexp, (float, int), (double, int))
float __expf(float) __asm__("expf");
// clang-format on
float __logf(float) __asm__("logf");
float __log2f(float) __asm__("log2f");
float __sinf(float) __asm__("sinf");
float __cosf(float) __asm__("cosf");
float __powf(float, float) __asm__("powf");
float abs(float) __asm__("fabsf");
double abs(double) __asm__("fabs");
float min(float, float) __asm__("fminf");
float max(float, float) __asm__("fmaxf");
double min(double, double) __asm__("fmin");
double max(double, double) __asm__("fmax");
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }

#define isnan(x) bool(__builtin_isnan(x))
#define isinf(x) bool(__builtin_isinf(x))
#define isfinite(x) bool(__builtin_isfinite(x))
#define signbit(x) bool(__builtin_signbit(x))

template <typename A, typename B>
auto min(A a, B b) -> decltype(a % b) {
  return a < b ? a : b;
}
template <typename A, typename B>
auto max(A a, B b) -> decltype(a % b) {
  return a > b ? a : b;
}
inline int abs(int x) { return x < 0 ? -x : x; }
inline long abs(long x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline long long llabs(long long x) { return abs(x); }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  const ckw_emu::u64 bytes = (ckw_emu::u64)y << 32 | x;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> (selector >> 4 * i & 7) * 8 & 0xff) << 8 * i;
  return result;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (ckw_emu::u64)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline ckw_emu::u64 __umul64hi(ckw_emu::u64 a, ckw_emu::u64 b) { return (unsigned __int128)a * b >> 64; }
