// Every operator against the reference. The nodes of a case share inputs, and so kernels, which keeps builds
// few.
#include <cmath>
#include <set>

#include "graph/fixture.h"

namespace ckw::graph::test {
namespace {

const Range with_specials{.low = -4, .high = 4, .step = 0.25, .specials = {HUGE_VALL, -HUGE_VALL, NAN, 0}};

void add(const Case& c, const char* op, const Values& inputs, const Attributes& attributes = {}) {
  for (const Value& result : c.graph.apply(op, inputs, attributes)) c.output(result);
}

void add_each(const Case& c, std::initializer_list<const char*> ops, const Values& inputs,
              const Attributes& attributes = {}) {
  for (const char* op : ops) add(c, op, inputs, attributes);
}

Case arithmetic(DType dtype) {
  Case c;
  const Value a = c.input(dtype, {3, 67}, with_specials);
  const Value b = c.input(dtype, {67}, with_specials);
  const Value positive = c.input(dtype, {3, 1}, {0.5, 3, 0.25});
  add_each(c,
           {"identity", "neg", "abs", "sign", "floor", "ceil", "trunc", "rint", "round", "relu", "isnan",
            "isinf", "isfinite", "signbit", "not"},
           {a});
  add_each(c,
           {"add", "sub", "mul", "div", "min", "max", "fmin", "fmax", "equal", "not_equal", "less",
            "less_equal", "greater", "greater_equal", "and", "or", "xor", "prelu"},
           {a, b});
  add_each(c, {"fma", "clamp", "select"}, {a, b, positive});
  return c;
}

Case maths(DType dtype) {
  Case c;
  const Value x = c.input(dtype, {203}, {-3, 3});
  const Value unit = c.input(dtype, {203}, {-0.9, 0.9});
  const Value positive = c.input(dtype, {203}, {1, 4});
  add_each(c, {"cbrt",      "exp",        "exp2",       "expm1",       "sin",      "cos",  "atan",
               "sinh",      "cosh",       "tanh",       "asinh",       "erf",      "erfc", "selu",
               "sigmoid",   "silu",       "hard_swish", "softplus",    "softsign", "mish", "gelu",
               "gelu_tanh", "leaky_relu", "elu",        "hard_sigmoid"},
           {x});
  add_each(c, {"tan", "asin", "acos", "atanh", "log1p"}, {unit});
  add_each(c, {"sqrt", "rsqrt", "reciprocal", "log", "log2", "log10", "acosh", "lgamma", "tgamma"},
           {positive});
  add_each(c, {"pow", "atan2", "hypot", "copysign", "rem", "floor_div", "floor_mod"}, {positive, x});
  add(c, "leaky_relu", {x}, {{"slope", 0.25}});
  add(c, "elu", {x}, {{"alpha", 2}});
  add(c, "hard_sigmoid", {x}, {{"slope", 0.3}, {"offset", 0.1}});
  return c;
}

Case integers(DType dtype) {
  Case c;
  const Value a = c.input(dtype, {203}, {-0x1p64L, 0x1p64L});
  const Value b = c.input(dtype, {203}, {-70, 70, 0, {0, -1, 1}});
  add_each(c, {"neg", "abs", "sign", "bit_not", "popcount", "clz"}, {a});
  add_each(c,
           {"add", "sub", "mul", "div", "rem", "floor_div", "floor_mod", "ceil_div", "mul_hi", "min", "max",
            "bit_and", "bit_or", "bit_xor", "shift_left", "shift_right", "less"},
           {a, b});
  return c;
}

Case conversions(DType dtype) {
  Case c;
  const Value x = c.input(dtype, {6, 34}, {-300, 300, 0, {NAN, HUGE_VALL, 2.5, 1e-6}});
  const Value wide = c.input(i32, {6, 34}, {-70'000, 70'000});
  const Value scale = c.input(dtype, {34}, {1, 3});
  const Value zero = c.input(i8, {34}, {-9, 9});
  for (const DType to : {boolean, i8, u8, i32, i64, f16, bf16, f32, f8e4m3}) c.output(cast(x, to));
  for (const char* rounding : {"nearest_even", "toward_zero", "up", "down"})
    add(c, "cast", {x}, {{"dtype", i16}, {"rounding", rounding}});
  for (const bool saturate : {false, true}) add(c, "cast", {wide}, {{"dtype", i16}, {"saturate", saturate}});
  c.output(cast(cast(wide, bf16), dtype == f16 ? f32 : dtype));
  add(c, "bit_cast", {scale}, {{"dtype", dtype == f32 ? i32 : u16}});
  add(c, "quantize", {x, scale, zero});
  add(c, "dequantize", {c.input(i8, {6, 34}, {-128, 127}), scale, zero});
  return c;
}

Case reductions(DType dtype) {
  Case c;
  c.sizes = {{{"n", 5}}, {{"n", 0}}};
  const Value x = c.input(dtype, {3, "n", 37}, is_float(dtype) ? Range{-1.5, 2} : Range{-9, 9});
  add_each(c, {"reduce_sum", "reduce_mean", "reduce_min", "reduce_max", "reduce_l1", "reduce_sum_of_squares"},
           {x}, {{"axes", Dims{0, -1}}, {"keep_axes", false}});
  add_each(c, {"reduce_prod", "reduce_max"}, {x}, {{"axes", Dims{1}}});
  if (is_float(dtype)) {
    add_each(c, {"reduce_l2", "reduce_log_sum_exp"}, {x});
  } else {
    add(c, "reduce_sum", {x > 0});
  }
  return c;
}

Case rows(DType dtype) {
  Case c;
  const Value x = c.input(dtype, {2, 6, 37});
  add_each(c, {"softmax", "log_softmax", "layer_norm"}, {x});
  add(c, "layer_norm", {x, c.weights(dtype, {37}), c.weights(dtype, {6, 1})}, {{"epsilon", 0.5}});
  add(c, "rms_norm", {x, c.weights(dtype, {37})});
  add(c, "instance_norm", {x, c.weights(dtype, {6}), c.weights(dtype, {6})});
  add(c, "group_norm", {x, c.weights(dtype, {6}), c.weights(dtype, {6})}, {{"groups", 3}});
  c.output(c.batch_norm(x));
  return c;
}

Case searches(DType dtype) {
  Case c;
  const Value x = c.input(dtype, {9, 13}, with_specials);
  add(c, "argmax", {x});
  add(c, "argmin", {x}, {{"axis", 0}, {"keep_axes", false}});
  add(c, "top_k", {x}, {{"k", 3}});
  add(c, "cumsum", {c.input(dtype, {9, 13})}, {{"axis", 0}, {"exclusive", true}, {"reverse", true}});
  return c;
}

Case views(DType dtype) {
  Case c;
  c.sizes = {{{"n", 5}}, {{"n", 1}}, {{"n", 0}}};
  const Dim n = "n";
  const Value x = c.input(dtype, {n, 6}, {-99, 99});
  const Value counted = c.graph.node("iota", {}, {{"size", n * 6}, {"dtype", i32}});
  c.output(counted + c.graph.node("dim", {}, {{"value", n + 1}, {"dtype", i32}}));
  c.output(reshape(c.graph.node("transpose", {x}), {-1}));
  c.output(broadcast(x, {2, n, 6}));
  add(c, "slice", {x}, {{"starts", Dims{n / 2, 4}}, {"shape", Dims{n - (n / 2), 3}}, {"steps", Dims{1, -2}}});
  add(c, "split", {x}, {{"axis", 1}, {"sizes", Dims{3, 3}}});
  add(c, "reorder", {x}, {{"layout", "aB4b"}});
  c.output(concat({x, c.weights(dtype, {2, 6}), x}, 0));
  for (const char* mode : {"constant", "replicate", "reflect", "reflect101", "wrap"})
    add(c, "pad", {x}, {{"before", Dims{2, -1}}, {"after", Dims{1, 14}}, {"mode", mode}});
  add(c, "pad", {x, c.graph.scalar(dtype, 7)}, {{"before", Dims{3, 0}}, {"after", Dims{0, 13}}});
  return c;
}

Case indexing(DType dtype) {
  Case c;
  const Value x = c.input(dtype, {5, 7}, {-99, 99});
  const Value down = c.input(i64, {4, 7}, {-7, 6});
  const Value across = c.input(i32, {7}, {-8, 8});
  add(c, "gather", {x, down}, {{"axis", -1}});
  add(c, "gather_elements", {x, down});
  add(c, "index", {x, down, across});
  const Value updates = c.input(dtype, {4, 7}, {-99, 99});
  add(c, "scatter", {x, c.input(dtype, {7}), across, c.graph.node("iota", {}, {{"size", 7}})});
  if (size_of(dtype) >= 4) {
    for (const char* how : {"add", "min", "max"})
      add(c, "scatter", {x, updates, down, across}, {{"combine", how}});
  }
  return c;
}

const Attributes odd_window{{"strides", Dims{2, 1}},
                            {"dilations", Dims{1, 2}},
                            {"pad_before", Dims{1, 2}},
                            {"pad_after", Dims{0, 1}}};

Attributes odd_window_with(Attributes more) {
  more.insert(odd_window.begin(), odd_window.end());
  return more;
}

Case products(DType dtype) {
  Case c;
  const Range range = is_float(dtype) ? Range{-1, 1} : Range{-128, 127};
  add(c, "matmul", {c.input(dtype, {2, 1, 19, 7}, range), c.input(dtype, {3, 21, 19}, range)},
      {{"transpose_a", true}, {"transpose_b", true}});
  const Value x = c.input(dtype, {2, 4, 7, 9}, range);
  add(c, "conv",
      {x, c.weights(dtype, {6, 2, 3, 2}, range), c.weights(is_float(dtype) ? dtype : i32, {6}, range)},
      odd_window_with({{"groups", 2}}));
  add(c, "max_pool", {x}, odd_window_with({{"size", Dims{2, 3}}}));
  return c;
}

Case windows(DType dtype) {
  Case c;
  const Value x = c.input(dtype, {2, 4, 7, 9});
  add(c, "conv_transpose", {x, c.weights(dtype, {4, 3, 3, 2}), c.weights(dtype, {6})},
      odd_window_with({{"groups", 2}, {"output_padding", Dims{1, 0}}}));
  add(c, "average_pool", {x}, odd_window_with({{"size", Dims{2, 3}}, {"count_padding", dtype == f16}}));
  add(c, "l2_pool", {x}, {{"size", Dims{2, 2}}});
  return c;
}

Case attention(DType dtype) {
  Case c;
  c.sizes = {{{"queries", 5}, {"keys", 21}}, {{"queries", 6}, {"keys", 2}}};
  const Value mask = dtype == f32 ? c.input(f32, {"queries", "keys"}, {.specials = {-HUGE_VALL}})
                                  : c.input(boolean, {"keys"});
  add(c, "attention",
      {c.input(dtype, {2, 4, "queries", 16}), c.input(dtype, {2, 2, "keys", 16}),
       c.input(dtype, {2, 2, "keys", 8}), mask},
      {{"causal", dtype == f16 ? "from_first" : "to_last"}, {"scale", dtype == bf16 ? 0.125 : 0}});
  return c;
}

struct Family {
  const char* name;
  Case (*make)(DType);
  std::vector<DType> types;
};

const std::vector<Family> families{
    {"arithmetic", arithmetic, {f32, f16, bf16}},     {"maths", maths, {f32, f16, bf16}},
    {"integers", integers, {i32, u8, i64}},           {"conversions", conversions, {f32, f16, bf16}},
    {"reductions", reductions, {f32, f16, bf16, i8}}, {"rows", rows, {f32, f16, bf16, f64}},
    {"searches", searches, {f32, f16, bf16}},         {"views", views, {f32, f16, u8}},
    {"indexing", indexing, {f32, bf16, i32}},         {"products", products, {f32, f16, bf16, i8}},
    {"windows", windows, {f32, f16, bf16}},           {"attention", attention, {f32, f16, bf16}}};

using Operators = OnGraphs;
INSTANTIATE_TEST_SUITE_P(, Operators, every_device(), device_name);

// PoCL's builds are slow, so each of its shapes takes one type of a family.
TEST_P(Operators, AgreeWithTheReference) {
  for (const Family& family : families) {
    for (const DType dtype : family.types) {
      if (GetParam().kind == Rig::Kind::pocl && dtype != family.types[target().cpu ? 0 : 1]) continue;
      SCOPED_TRACE(std::string(family.name) + " in " + std::string(to_string(dtype)));
      EXPECT_NO_THROW(check(family.make(dtype)));
    }
  }
}

TEST(OperatorList, EachIsTested) {
  std::set<std::string, std::less<>> tested;
  for (const Family& family : families) {
    for (const Node& node : family.make(family.types[0]).graph.nodes()) tested.insert(node.op);
  }
  for (const OperatorInfo& info : operators()) EXPECT_TRUE(tested.contains(info.name)) << info.name;
}

// The reference takes these from the graph.
TEST(OperatorList, ResultTypes) {
  Case c;
  const auto x = [&](DType dtype) { return c.input(dtype, {2, 2}); };
  const std::vector<std::pair<Value, DType>> results{{x(f16) + x(f16), f16},
                                                     {exp(x(bf16)) * 0.5, bf16},
                                                     {x(f16) + x(f32), f32},
                                                     {x(f16) + x(bf16), f32},
                                                     {x(f16) + x(i32), f16},
                                                     {x(f64) + x(f32), f64},
                                                     {x(u8) + x(i8), i16},
                                                     {x(u8) + 1, u8},
                                                     {x(i32) * 0.5, f32},
                                                     {x(i4) + x(i4), i8},
                                                     {x(boolean) + x(boolean), i32},
                                                     {sqrt(x(i32)), f32},
                                                     {x(f16) < 1, boolean},
                                                     {select(x(boolean), x(f16), 0), f16},
                                                     {reduce_sum(x(f16), {0}), f16},
                                                     {reduce_sum(x(boolean), {0}), i32},
                                                     {softmax(x(bf16)), bf16},
                                                     {matmul(x(f16), x(f16)), f16},
                                                     {matmul(x(i8), x(u8)), i32},
                                                     {call("argmax", {x(f32)}), i64},
                                                     {call("quantize", {x(f32), x(f32), x(u8)}), u8},
                                                     {call("dequantize", {x(i8), x(f16), x(i8)}), f16}};
  for (int row = 0; const auto& [value, dtype] : results)
    EXPECT_EQ(to_string(value.dtype()), to_string(dtype)) << "row " << row++;
}

TEST(Reference, GivesWhatWasWorkedOutOnPaper) {
  const Graph graph;
  const Value x = graph.constant(f32, {1, 1, 2, 3}, std::vector{1, 2, 3, 4, 5, 6});
  graph.output("y", conv(x, graph.constant(f32, {1, 1, 2, 2}, std::vector{1, 0, 0, -10}),
                         {{"pad_after", Dims{0, 1}}}));
  const Estimate y = evaluate(graph, {}, {})[0];
  EXPECT_TRUE(agrees(Array::of(f32, y.dims, {-49, -58, 3}), y));
  EXPECT_FALSE(agrees(Array::of(f32, y.dims, {-49, -58, 3.001}), y));
  EXPECT_FALSE(agrees(Array::of(f32, y.dims, {-49, -58, NAN}), y));
}

}  // namespace
}  // namespace ckw::graph::test
