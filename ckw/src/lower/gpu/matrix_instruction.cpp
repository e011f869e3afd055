#include "lower/gpu/matrix_instruction.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <string>

#include "lower/gpu/ptx.h"

namespace ckw::lower {
namespace {

using kir::Expr;

std::string_view ptx_type(DType type) { return type == f32 ? "tf32" : type == i8 ? "s8" : to_string(type); }
std::string_view ptx_sum(DType type) { return type == f32 ? "f32" : "s32"; }
std::string_view c_type(DType type) { return type == f32 ? "float" : type == i32 ? "int" : "unsigned"; }
char constraint(DType type) { return type == f32 ? 'f' : 'r'; }

std::string type_suffix(const MatrixInstruction& in) {
  return in.a == in.b ? std::string(ptx_type(in.a)) : fmt::format("{}_{}", ptx_type(in.a), ptx_type(in.b));
}

/// Joins `item(0)` to `item(count - 1)` with commas, and puts `new_line` after every `per_line` of them.
template <typename Item>
std::string list(int count, const Item& item, int per_line = 16, std::string_view new_line = "") {
  std::string text;
  for (int i = 0; i < count; ++i) {
    if (i > 0) text.append(",").append(i % per_line == 0 ? new_line : " ");
    text += item(i);
  }
  return text;
}

std::string slots(int first, int count) {
  return list(count, [&](int i) { return fmt::format("%{}", first + i); }, 16, "\"\n               \"");
}

std::string words(std::string_view array, int first, int count) {
  return list(count, [&](int i) { return fmt::format(R"("r"({}[{}]))", array, first + i); });
}

/// What follows the operands: whether to accumulate, the signs of a and b, and which are transposed.
std::string wgmma_flags(const MatrixInstruction& in, const ptx::WgmmaForm& form) {
  std::string flags = in.sum == f32 ? "p, 1, 1" : "p";
  if (size_of(in.a) != 2) return flags;
  if (!form.a_in_registers) flags += form.a_transposed ? ", 1" : ", 0";
  return flags + (form.b_transposed ? ", 1" : ", 0");
}

}  // namespace

namespace ptx {

void mma(const MatrixInstruction& instruction, Expr upper, Expr lower, int gap, Expr a, Expr b) {
  const int parts = step_bytes / (instruction.depth * size_of(instruction.a));
  const int a_words = 4 / parts;
  const int b_words = 2 / parts;
  std::string body;
  for (int part = 0; part < parts; ++part) {
    body += fmt::format(R"({0}  asm volatile("mma.sync.aligned.m16n8k{1}.row.col.{2}.{3}.{4}.{2}"
               " {{{5}}}, {{{6}}}, {{{7}}}, {{{5}}};"
               : "+{8}"(upper[0]), "+{8}"(upper[{9}]), "+{8}"(lower[0]), "+{8}"(lower[{9}])
               : {10}, {11});)",
                        part == 0 ? "" : "\n", instruction.depth, ptx_sum(instruction.sum),
                        ptx_type(instruction.a), ptx_type(instruction.b), slots(0, 4), slots(4, a_words),
                        slots(4 + a_words, b_words), constraint(instruction.sum), gap,
                        words("a", part * a_words, a_words), words("b", part * b_words, b_words));
  }
  a.builder->call(
      helper(fmt::format("ckw_mma_{}{}", type_suffix(instruction), gap == 1 ? "" : "_interleaved"),
             fmt::format("{0}* upper, {0}* lower, const unsigned* a, const unsigned* b",
                         c_type(instruction.sum)),
             body),
      std::array{upper, lower, a, b});
}

void wgmma(const MatrixInstruction& instruction, const WgmmaForm& form, Expr sums, Expr a, Expr b,
           Expr accumulate) {
  const int count = form.columns / 2;
  // The instruction takes two columns of the upper row, then two of the lower, and so on.
  const auto sum = [&](int i) {
    return fmt::format(R"("+{}"(d[{}]))", constraint(instruction.sum),
                       i / 2 % 2 * (count / 2) + i / 4 * 2 + i % 2);
  };
  const int b_slot = count + (form.a_in_registers ? 4 : 1);
  const std::string body = fmt::format(
      R"(  asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{}, 0;"
               " wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {{"
               "{}}},"
               " {}, %{}, {}; }}"
               : {}
               : {}, "l"(b), "r"((int)accumulate) : "memory");)",
      b_slot + 1, form.columns, instruction.depth, ptx_sum(instruction.sum), ptx_type(instruction.a),
      ptx_type(instruction.b), slots(0, count),
      form.a_in_registers ? "{" + slots(count, 4) + "}" : slots(count, 1), b_slot,
      wgmma_flags(instruction, form), list(count, sum, 6, "\n                 "),
      form.a_in_registers ? words("a", 0, 4) : R"("l"(a))");
  const char a_form = form.a_in_registers ? 'r' : form.a_transposed ? 'm' : 'k';
  b.builder->call(
      helper(fmt::format("ckw_wgmma_n{}_{}_{}{}", form.columns, type_suffix(instruction), a_form,
                         form.b_transposed ? 'n' : 'k'),
             fmt::format("\n    {}* d, {} a, unsigned long long b, bool accumulate", c_type(instruction.sum),
                         form.a_in_registers ? "const unsigned*" : "unsigned long long"),
             body),
      std::array{sums, a, b, accumulate});
}

Expr matrix_descriptor(Expr start, int swizzle, int panel_bytes) {
  // The upper word has the bytes from one group of 8 rows to the next, and the swizzle: 1 for 128 bytes, 2
  // for 64 and 3 for 32. Offsets count chunks.
  const std::uint64_t mode = 8 - std::countr_zero(static_cast<unsigned>(swizzle));
  const std::uint64_t upper = mode << 30 | 8 * swizzle / chunk_bytes;
  return start.builder->call_pure(
      helper(fmt::format("ckw_descriptor_{}b", swizzle), "const void* start, unsigned panel_bytes",
             fmt::format(R"(  const unsigned address = (unsigned)__cvta_generic_to_shared(start) & 0x3ffff;
  return {:#x}ull << 32 | (panel_bytes / 16 << 16 | address / 16);)",
                         upper),
             "unsigned long long"),
      {.dtype = u64}, std::array{start, start.builder->constant(u32, panel_bytes)});
}

void wgmma_fence(kir::Builder& b) { b.call(plain("ckw_wgmma_fence", "wgmma.fence.sync.aligned"), {}); }

void wgmma_commit(kir::Builder& b) {
  b.call(plain("ckw_wgmma_commit", "wgmma.commit_group.sync.aligned"), {});
}

void wgmma_wait(kir::Builder& b, int pending) {
  b.call(plain(fmt::format("ckw_wgmma_wait_{}", pending),
               fmt::format("wgmma.wait_group.sync.aligned {}", pending)),
         {});
}

void pin(Expr element, DType dtype) {
  element.builder->call(
      helper(fmt::format("ckw_pin_{}", to_string(dtype)), fmt::format("{}* value", c_type(dtype)),
             fmt::format(R"(  asm volatile("" : "+{}"(*value) :: "memory");)", constraint(dtype))),
      std::array{element});
}

}  // namespace ptx
}  // namespace ckw::lower
