// Flash attention against softmax(q kᵀ) v in double precision.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "ckw/ckw.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

using ops::Causal;
using Attention = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Attention, every_device(), device_name);

struct Inputs {
  Array q;
  Array k;
  Array v;
  /// [batch, queries, keys].
  std::optional<Array> mask{};
};

std::vector<double> reference(const Inputs& in, Causal causal) {
  const std::int64_t heads = in.q.dims()[1], queries = in.q.dims()[2], size = in.q.dims()[3];
  const std::int64_t kv_heads = in.k.dims()[1], keys = in.k.dims()[2], width = in.v.dims()[3];
  const std::vector<double> q = in.q.values(), k = in.k.values(), v = in.v.values();
  std::vector<double> result;
  for (std::int64_t row = 0; row * size < in.q.size(); ++row) {
    const std::int64_t query = row % queries, batch = row / queries / heads;
    const std::int64_t first_key = ((batch * kv_heads) + (row / queries % heads / (heads / kv_heads))) * keys;
    const std::int64_t seen =
        causal == Causal::no ? keys : query + 1 + (causal == Causal::to_last ? keys - queries : 0);
    std::vector<double> scores;
    for (std::int64_t key = 0; key < std::min(seen, keys); ++key) {
      double sum = 0;
      for (std::int64_t i = 0; i < size; ++i) sum += q[(row * size) + i] * k[((first_key + key) * size) + i];
      scores.push_back((sum / std::sqrt(size)) + (in.mask ? in.mask->at({batch, query, key}) : 0));
    }
    const double peak = scores.empty() ? -infinity : std::ranges::max(scores);
    double total = 0;
    std::vector<double> sums(width);
    for (std::int64_t key = 0; peak > -infinity && key < std::ssize(scores); ++key) {
      const double weight = std::exp(scores[key] - peak);
      total += weight;
      for (std::int64_t i = 0; i < width; ++i) sums[i] += weight * v[((first_key + key) * width) + i];
    }
    for (const double sum : sums) result.push_back(total == 0 ? 0 : sum / total);
  }
  return result;
}

struct AttentionForm {
  DType dtype = f32;
  int head_size = 32;
  int value_size = head_size;
  Causal causal = Causal::no;
  bool masked = false;
  Extent heads = "heads";
  Extent kv_heads = "kv_heads";
  Extent queries = "queries";
};

Kernel attention(const Target& target, const AttentionForm& form) {
  KernelWriter w("attention", target);
  const Tensor q = w.input("q", {form.dtype, {"batch", form.heads, form.queries, form.head_size}});
  const Tensor k = w.input("k", {form.dtype, {"batch", form.kv_heads, "keys", form.head_size}});
  const Tensor v = w.input("v", {form.dtype, {"batch", form.kv_heads, "keys", form.value_size}});
  const Tensor y = w.output("y", {form.dtype, {"batch", form.heads, form.queries, form.value_size}});
  ops::AttentionOptions options{.causal = form.causal};
  if (form.masked) {
    const Tensor mask = w.input("mask", {f32, {"batch", form.queries, "keys"}});
    options.mask = [&w, mask](const ops::Position& at) { return w.load(mask, {at[0], at[2], at[3]}); };
  }
  ops::attention(w, q, k, v, ops::into(w, y), options);
  return w.finish();
}

struct AttentionSizes {
  std::int64_t batch, heads, kv_heads, queries, keys;
};

Inputs random_inputs(OnDevice& test, const AttentionForm& form, const AttentionSizes& n) {
  return {test.uniform(form.dtype, {n.batch, n.heads, n.queries, form.head_size}, -2, 2),
          test.uniform(form.dtype, {n.batch, n.kv_heads, n.keys, form.head_size}, -2, 2),
          test.uniform(form.dtype, {n.batch, n.kv_heads, n.keys, form.value_size})};
}

void check(const OnDevice& test, const Program& program, const AttentionForm& form, const Inputs& in) {
  Dims dims = in.q.dims();
  dims[3] = form.value_size;
  Array y(form.dtype, dims);
  std::vector<Passed> arguments{in.q, in.k, in.v, y};
  if (in.mask) arguments.emplace_back(*in.mask);
  test.run(program, arguments);
  // The weights, and then the result, are rounded to the tensors' type.
  const double rounding = form.dtype == bf16 ? 0x1p-7 : form.dtype == f16 ? 0x1p-10 : 4e-6;
  EXPECT_TRUE(near(y, reference(in, form.causal), {.absolute = rounding}))
      << to_string(in.q.desc()) << " with " << in.k.dims()[2] << " keys";
}

void check(OnDevice& test, const AttentionForm& form, std::initializer_list<AttentionSizes> cases) {
  const Program program = test.build(attention(test.target(), form));
  for (const AttentionSizes& sizes : cases) check(test, program, form, random_inputs(test, form, sizes));
}

TEST_P(Attention, AnyLengthsAndSharedHeads) {
  check(*this, {.value_size = 24}, {{1, 1, 1, 1, 1}, {2, 2, 1, 3, 37}, {1, 1, 1, 5, 0}, {1, 2, 2, 0, 5}});
}

TEST_P(Attention, LargeCausalFromTheFirstKey) {
  check(*this, {.dtype = f16, .head_size = 64, .causal = Causal::from_first},
        {{1, 1, 1, 130, 130}, {1, 2, 1, 70, 9}, {1, 1, 1, 3, 300}});
}

TEST_P(Attention, LargeCausalToTheLastKey) {
  // With more queries than keys, the first see nothing.
  check(*this, {.dtype = bf16, .head_size = 80, .causal = Causal::to_last},
        {{1, 1, 1, 100, 290}, {1, 1, 1, 135, 20}});
}

TEST_P(Attention, LargeHeads) {
  for (const int size : {96, 128, 256}) check(*this, {.dtype = bf16, .head_size = size}, {{1, 1, 1, 33, 70}});
}

TEST_P(Attention, LargeDecodeReadsEachKeyHeadOnce) {
  const AttentionForm form{
      .dtype = f16, .head_size = 64, .causal = Causal::to_last, .heads = 8, .kv_heads = 2, .queries = 1};
  check(*this, form, {{2, 8, 2, 1, 1}, {1, 8, 2, 1, 301}});
  const TensorDesc q(f16, {3, 8, 1, 64});
  const std::vector<Binding> bindings(4, {.tensor = &q});
  EXPECT_EQ(attention(target(), form).groups.evaluate(bindings, 100), 3 * 2);
}

TEST_P(Attention, AFullyMaskedRowGivesZeros) {
  const AttentionForm form{.masked = true};
  const Program program = build(attention(target(), form));
  for (const std::int64_t keys : {4, simulated() ? 70 : 300}) {
    Inputs in = random_inputs(*this, form, {1, 1, 1, 4, keys});
    // Row 1 is all off, row 2 sees only its last key, and row 3 has the most negative finite mask throughout.
    in.mask = Array::from(f32, {1, 4, keys}, [&](std::int64_t i) -> Number {
      if (i / keys == 3) return lowest(f32);
      return i < keys ? static_cast<double>(i % 3) : i == (3 * keys) - 1 ? 0 : -infinity;
    });
    check(*this, program, form, in);
  }
}

TEST(AttentionErrors, NameWhatIsWrong) {
  const auto with = [](const TensorSpec& q, const TensorSpec& k) {
    return [=] {
      KernelWriter w("attention", Target::named("opencl-cpu"));
      const Tensor keys = w.input("k", k);
      ops::attention(w, w.input("q", q), keys, keys, ops::into(w, w.output("y", q)));
    };
  };
  EXPECT_TRUE(refuses(with({f32, {1, 3, 4, 8}}, {f32, {1, 2, 4, 8}}), "multiple of its key heads"));
  EXPECT_TRUE(refuses(with({f32, {1, 2, 4, 8}}, {f32, {1, 2, 4, 16}}), "one head size"));
  EXPECT_TRUE(refuses(with({f32, {1, 2, 4, "d"}}, {f32, {1, 2, 4, "d"}}), "constant head size"));
  EXPECT_TRUE(refuses(with({i32, {1, 2, 4, 8}}, {i32, {1, 2, 4, 8}}), "takes floats"));
}

}  // namespace
}  // namespace ckw::test
