// Conversions between f32 and the 16-bit floats, without cl_khr_fp16 or CUDA's headers.
#include <fmt/core.h>

#include <array>
#include <string>
#include <vector>

#include "lower/formula.h"

namespace ckw::lower {
namespace {

using kir::Expr;
using kir::Helper;

/// If LLVM sees that floats were halves, it compares them as halves, which x86 does one lane at a time.
std::string hide_origin(int lanes) {
  const char* const registers = lanes == 4 ? "__SSE2__" : lanes == 8 ? "__AVX__" : "__AVX512F__";
  return fmt::format("#if defined(__clang__) && defined({})\n  __asm__(\"\" : \"+v\"(x));\n#endif\n",
                     registers);
}

/// `vload_half` and `vstore_half` are core OpenCL. They need a pointer, which the compiler optimises away.
Helper opencl_helper(bool widens, int lanes, bool cpu) {
  const std::string n = lanes == 1 ? "" : std::to_string(lanes);
  const std::string name = (widens ? "ckw_to_f32_f16" : "ckw_to_f16_f32") + (lanes == 1 ? "" : "x" + n);
  if (widens) {
    return {.name = name,
            .text = fmt::format(R"(static inline float{0} {1}(ushort{0} bits) {{
  float{0} x = vload_half{0}(0, (const half*)&bits);
{2}  return x;
}}
)",
                                n, name, cpu ? hide_origin(lanes) : "")};
  }
  return {.name = name,
          .text = fmt::format(R"(static inline ushort{0} {1}(float{0} x) {{
  ushort{0} bits;
  vstore_half{0}_rte(x, 0, (half*)&bits);
  return bits;
}}
)",
                              n, name)};
}

/// From f32 to the bits of an f16, or back.
Expr opencl_convert(Expr value) {
  kir::Builder& b = *value.builder;
  const int lanes = value.lanes();
  // PoCL uses the processor's conversion from four lanes up, and 20 to 60 instructions a lane below that.
  if (b.target().cpu && lanes < 4) {
    const Expr first = b.extract(value, 0);
    const Expr last = b.extract(value, lanes - 1);
    return b.extract(opencl_convert(b.pack(std::array{first, last, first, last})), 0, lanes);
  }
  const bool widens = value.dtype() != f32;
  return b.call_pure(opencl_helper(widens, lanes, b.target().cpu),
                     {.dtype = widens ? f32 : u16, .lanes = lanes}, std::array{value});
}

Helper ptx_widen_helper() {
  return {.name = "ckw_from_f16",
          .text = R"(static __device__ __forceinline__ float ckw_from_f16(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
)"};
}

Helper ptx_narrow_helper(DType to) {
  return {.name = fmt::format("ckw_to_{}", to_string(to)),
          .text = fmt::format(R"(static __device__ __forceinline__ unsigned short ckw_to_{0}(float x) {{
  unsigned short bits;
  asm("cvt.rn.{0}.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}}
)",
                              to_string(to))};
}

/// The instruction puts its first operand in the upper half.
Helper ptx_narrow_pair_helper(DType to) {
  return {
      .name = fmt::format("ckw_to_{}x2", to_string(to)),
      .text = fmt::format(R"(static __device__ __forceinline__ unsigned ckw_to_{0}x2(float low, float high) {{
  unsigned bits;
  asm("cvt.rn.{0}x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}}
)",
                          to_string(to))};
}

Expr ptx_narrow(Expr value, DType to) {
  kir::Builder& b = *value.builder;
  if (value.lanes() == 1 || b.target().sm < 80)
    return call_per_lane(ptx_narrow_helper(to), u16, std::array{value});
  const Helper helper = ptx_narrow_pair_helper(to);
  std::vector<Expr> halves;
  for (int lane = 0; lane < value.lanes(); lane += 2) {
    const Expr pair =
        b.call_pure(helper, {.dtype = u32}, std::array{b.extract(value, lane), b.extract(value, lane + 1)});
    halves.push_back(b.cast(pair, u16));
    halves.push_back(b.cast(pair >> 16, u16));
  }
  return b.pack(halves);
}

/// Adding just under half a unit, and one more if the kept part is odd, rounds to even. The carry could turn
/// a NaN into an infinity or a zero.
Expr round_to_bf16(Expr x) {
  const Expr bits = bits_of(x);
  const Expr odd = (bits >> 16) & 1;
  const Expr rounded = (bits + 0x7FFF + odd) >> 16;
  return x.builder->cast(select(is_nan(x), 0x7FFF, rounded), u16);
}

}  // namespace

Expr widen_half(Expr value) {
  kir::Builder& b = *value.builder;
  if (const auto known = known_value(value)) return b.splat(b.constant(f32, *known), value.lanes());
  const Expr bits = bits_of(value);
  if (value.dtype() == bf16) return b.bit_cast(b.cast(bits, u32) << 16, f32);
  if (b.target().language == Language::opencl) return opencl_convert(bits);
  return call_per_lane(ptx_widen_helper(), f32, std::array{bits});
}

Expr narrow_to_half(Expr value, DType to) {
  kir::Builder& b = *value.builder;
  if (const auto known = known_value(value)) return b.splat(b.constant(to, *known), value.lanes());
  if (to == bf16 && b.target().sm < 80)
    return b.bit_cast(named("ckw_round_to_bf16", value, round_to_bf16), to);
  const bool opencl = b.target().language == Language::opencl;
  return b.bit_cast(opencl ? opencl_convert(value) : ptx_narrow(value, to), to);
}

}  // namespace ckw::lower
