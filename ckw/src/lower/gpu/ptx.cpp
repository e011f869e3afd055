#include "lower/gpu/ptx.h"

#include <fmt/core.h>

#include <array>
#include <iterator>
#include <string>
#include <vector>

#include "lower/formula.h"

namespace ckw::lower::ptx {
namespace {

void call(const kir::Helper& function, std::initializer_list<Expr> arguments) {
  arguments.begin()->builder->call(function, std::span(arguments));
}

}  // namespace

kir::Helper helper(std::string_view name, std::string_view parameters, std::string_view body,
                   std::string_view result) {
  return {.name = std::string(name),
          .text = fmt::format("static __device__ __forceinline__ {} {}({}) {{\n{}\n}}\n", result, name,
                              parameters, body)};
}

kir::Helper plain(std::string_view name, std::string_view instruction) {
  return helper(name, "", fmt::format(R"(  asm volatile("{};" ::: "memory");)", instruction));
}

void copy_async(Expr to, Expr from, int bytes, Expr present) {
  // Only the widest copy can go past L1.
  const std::string instruction =
      fmt::format("cp.async.{}.shared.global.L2::128B [%0], [%1], {}", bytes == 16 ? "cg" : "ca", bytes);
  const bool whole = present.is(bytes);
  const kir::Helper function =
      helper(fmt::format("ckw_cp_async_{}{}", bytes, whole ? "" : "_padded"),
             whole ? "void* to, const void* from" : "void* to, const void* from, int present",
             fmt::format(R"(  asm volatile("{}{};"
               :: "r"((unsigned)__cvta_generic_to_shared(to)), "l"(from){} : "memory");)",
                         instruction, whole ? "" : ", %2", whole ? "" : R"(, "r"(present))"));
  if (whole) {
    call(function, {to, from});
  } else {
    call(function, {to, from, to.builder->cast(present, i32)});
  }
}

void commit_copies(kir::Builder& b) { b.call(plain("ckw_cp_async_commit", "cp.async.commit_group"), {}); }

void wait_copies(kir::Builder& b, int pending) {
  b.call(plain(fmt::format("ckw_cp_async_wait_{}", pending), fmt::format("cp.async.wait_group {}", pending)),
         {});
}

void load_matrices(Expr words, Expr row, int count, bool transposed) {
  std::string slots;
  std::string outputs;
  for (int i = 0; i < count; ++i) {
    fmt::format_to(std::back_inserter(slots), "{}%{}", i == 0 ? "" : ", ", i);
    fmt::format_to(std::back_inserter(outputs), R"({}"=r"(words[{}]))", i == 0 ? "" : ", ", i);
  }
  call(helper(fmt::format("ckw_ldmatrix_x{}{}", count, transposed ? "_trans" : ""),
              "unsigned* words, const void* row",
              fmt::format(R"(  asm volatile("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {{{}}}, [%{}];"
               : {}
               : "r"((unsigned)__cvta_generic_to_shared(row)) : "memory");)",
                          count, transposed ? ".trans" : "", slots, count, outputs)),
       {words, row});
}

Expr permute_bytes(Expr low, Expr high, Expr selector) {
  return low.builder->call_pure(helper("ckw_permute_bytes", "unsigned low, unsigned high, unsigned selector",
                                       "  return __byte_perm(low, high, selector);", "unsigned"),
                                {.dtype = u32}, std::array{low, high, selector});
}

Expr exp2_flushed(Expr x) {
  return call_per_lane(helper("ckw_exp2_flushed", "float x", R"(  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;)",
                              "float"),
                       f32, std::array{x});
}

Expr quick_quotient(Expr x, Expr y) {
  return call_per_lane(helper("ckw_quick_quotient", "float x, float y", R"(  float quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(x), "f"(y));
  return quotient;)",
                              "float"),
                       f32, std::array{x, y});
}

Expr warp_number(kir::Builder& b) {
  return b.call(helper("ckw_warp", "", "  return __shfl_sync(0xffffffff, threadIdx.x / 32, 0);", "int"), {},
                kir::Type{});
}

Expr elect(kir::Builder& b) {
  return b.call(helper("ckw_elect", "", R"(  unsigned chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen != 0;)",
                       "bool"),
                {}, kir::Type{.dtype = boolean});
}

void set_registers(kir::Builder& b, int count, bool more) {
  b.call(plain(fmt::format("ckw_{}_registers_to_{}", more ? "raise" : "lower", count),
               fmt::format("setmaxnreg.{}.sync.aligned.u32 {}", more ? "inc" : "dec", count)),
         {});
}

kir::Helper partial_barrier(int threads) {
  return plain("ckw_sync_consumers", fmt::format("bar.sync 1, {}", threads));
}

void init_barrier(Expr barrier, int arrivals) {
  call(helper("ckw_mbarrier_init", "void* barrier, int arrivals",
              R"(  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
               :: "r"((unsigned)__cvta_generic_to_shared(barrier)), "r"(arrivals) : "memory");)"),
       {barrier, barrier.builder->constant(i32, arrivals)});
}

void fence_async(kir::Builder& b) { b.call(plain("ckw_fence_async", "fence.proxy.async.shared::cta"), {}); }

void arrive(Expr barrier) {
  call(helper("ckw_mbarrier_arrive", "void* barrier",
              R"(  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
               :: "r"((unsigned)__cvta_generic_to_shared(barrier)) : "memory");)"),
       {barrier});
}

void arrive_expecting(Expr barrier, int bytes) {
  call(helper("ckw_mbarrier_expect", "void* barrier, int bytes",
              R"(  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :: "r"((unsigned)__cvta_generic_to_shared(barrier)), "r"(bytes) : "memory");)"),
       {barrier, barrier.builder->constant(i32, bytes)});
}

void wait(Expr barrier, Expr parity) {
  call(helper("ckw_mbarrier_wait", "void* barrier, int parity", R"(  unsigned done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"((unsigned)__cvta_generic_to_shared(barrier)), "r"(parity) : "memory");
  } while (done == 0);)"),
       {barrier, parity});
}

void load_box(Expr to, Expr map, Expr barrier, std::span<const Expr> origin) {
  std::string parameters = "void* to, const ckw_tensor_map& map, void* barrier";
  std::string slots;
  std::string inputs;
  std::vector<Expr> arguments{to, map, barrier};
  for (int i = 0; i < std::ssize(origin); ++i) {
    fmt::format_to(std::back_inserter(parameters), ", int x{}", i);
    fmt::format_to(std::back_inserter(slots), "{}%{}", i == 0 ? "" : ", ", i + 3);
    fmt::format_to(std::back_inserter(inputs), R"(, "r"(x{}))", i);
    arguments.push_back(to.builder->cast(origin[i], i32));
  }
  to.builder->call(
      helper(
          fmt::format("ckw_tma_load_{}d", origin.size()), parameters,
          fmt::format(
              R"(  asm volatile("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {{{}}}], [%2];"
               :: "r"((unsigned)__cvta_generic_to_shared(to)), "l"(&map),
                  "r"((unsigned)__cvta_generic_to_shared(barrier)){} : "memory");)",
              origin.size(), slots, inputs)),
      arguments);
}

}  // namespace ckw::lower::ptx
