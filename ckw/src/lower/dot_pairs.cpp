#include "lower/dot_pairs.h"

#include <fmt/core.h>

#include <array>
#include <string>

#include "lower/arithmetic.h"

namespace ckw::lower {
namespace {

/// A vector has at most 16 halves.
constexpr int most_words = 8;

/// Whether a factor has 16 bits or fewer, in a stage that is filled afresh for each run of the dot.
bool can_fold(const Lowering& l, Id dot, int side) {
  const tir::Op& stage = l.program[l.program[dot].operands[side]];
  if (stage.kind != Kind::stage || stage.block != l.program[dot].block) return false;
  const DType type = l.program[stage.operands[0]].type.dtype;
  return type == i8 || type == u8 || type == i16;
}

/// LLVM does not find x86's instruction in the portable form.
kir::Helper pair_products(int lanes) {
  const std::string n = lanes == 1 ? "" : std::to_string(lanes);
  const std::string name = "ckw_pair_products" + n;
  std::string body = fmt::format(
      R"(  const int{0} low = (as_int{0}(as_uint{0}(a) << 16) >> 16) * (as_int{0}(as_uint{0}(b) << 16) >> 16);
  return as_uint{0}(low) + as_uint{0}((a >> 16) * (b >> 16));
)",
      n);
  if (lanes >= 4) {
    body = fmt::format(R"(#if defined(__clang__) && defined({0})
  return as_uint{1}(__builtin_ia32_pmaddwd{2}(as_short{3}(a), as_short{3}(b)));
#else
{4}#endif
)",
                       lanes == 4 ? "__SSE2__" : "__AVX2__", n, 32 * lanes, 2 * lanes, body);
  }
  return {.name = name,
          .text = fmt::format("static inline uint{0} {1}(int{0} a, int{0} b) {{\n{2}}}\n", n, name, body)};
}

Expr products_of(kir::Builder& builder, Expr a, Expr b) {
  const int lanes = a.lanes();
  if (lanes <= most_words)
    return builder.call_pure(pair_products(lanes), {.dtype = u32, .lanes = lanes}, std::array{a, b});
  std::vector<Expr> each;
  for (int first = 0; first < lanes; first += most_words) {
    const Expr left = builder.extract(a, first, most_words);
    const Expr part = products_of(builder, left, builder.extract(b, first, most_words));
    for (int lane = 0; lane < most_words; ++lane) each.push_back(builder.extract(part, lane));
  }
  return builder.pack(each);
}

}  // namespace

Expr fold_into_pairs(const Dot& dot, Expr columns) {
  Lowering& l = dot.l;
  const Expr zero = l.b.index(0);
  const bool opencl = l.program.target.language == Language::opencl;
  if (!opencl || dot.type.dtype != i32 || !can_fold(l, dot.id, 0) || !can_fold(l, dot.id, 1)) return zero;

  const Expr half = dot.depth / 2;
  const auto fold = [&](int side, Expr row, Expr column) {
    const Id stage = l.program[dot.id].operands[side];
    const Expr low = l.b.cast(dot.factor(side, row, column), u32) & 0xFFFF;
    const Expr high = side == 0 ? dot.factor(0, row, column + half) : dot.factor(1, row + half, column);
    const Expr word = l.b.bit_cast(low | (l.b.cast(high, u32) << 16), i32);
    l.b.store(l.slots[stage].buffer, l.plan[stage].arrangement.index(l.program[stage].type, {row, column}),
              word);
  };
  const int lanes = dot_lanes(l.program.target, i32);
  l.b.for_("row", zero, count_along(l, dot.type, 0), l.b.index(1), 1, [&](Expr row) {
    vector_loop(l, "step", zero, half, lanes, [&](Expr step) { fold(0, row, step); });
  });
  vector_loop(l, "col", zero, columns, lanes, [&](Expr column) {
    l.b.for_("step", zero, half, l.b.index(1), 1, [&](Expr step) { fold(1, step, column); });
  });
  return half;
}

Expr multiply_add_pairs(Expr a, Expr b, Expr sum) {
  kir::Builder& builder = *sum.builder;
  const Expr left = builder.splat(a, sum.lanes());
  const Expr products = products_of(builder, left, builder.splat(b, sum.lanes()));
  return builder.bit_cast(builder.bit_cast(sum, u32) + products, i32);
}

}  // namespace ckw::lower
