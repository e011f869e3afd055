// The sweep's matrix products, convolutions and attention. The peers always get dense fp32 operands.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "bench/blas.h"
#include "bench/groups.h"
#include "bench/sweep/sweep.h"
#include "ckw/ckw.h"

namespace ckw::bench {
namespace {

struct ProductCase {
  Gemm gemm;
  Form form;
  /// With packed weights, only the count of rows is ever a run-time value.
  bool packed = false;
};

/// Small integers, which every type holds.
SharedFactors whole_factors(const Device& device, const Gemm& gemm) {
  Factors factors(device, gemm);
  for (std::vector<float>* values : {&factors.host_a, &factors.host_b}) {
    for (float& value : *values) value = std::round(4 * value);
  }
  factors.a.upload(factors.host_a);
  factors.b.upload(factors.host_b);
  return std::make_shared<const Factors>(std::move(factors));
}

Contender product_contender(std::string name, const Device& device, const SharedFactors& factors,
                            const ProductCase& item, int launches) {
  const Gemm& gemm = item.gemm;
  const Form& form = item.form;
  const TensorView a = device.tensor(form.desc(gemm.dtype, gemm.a_dims()));
  const TensorDesc plain = form.desc(gemm.dtype, gemm.b_dims());
  const TensorView b = device.tensor(item.packed ? ops::packed_weights(device.target(), plain, 1) : plain);
  a.upload(factors->host_a);
  b.upload(factors->host_b);
  const TensorView y = device.tensor(is_float(gemm.dtype) ? f32 : i32, {gemm.m, gemm.n});
  std::array specs{gemm.transpose_a ? form.spec(a, "k", "m") : form.spec(a, "m", "k"),
                   gemm.transpose_b ? form.spec(b, "n", "k") : form.spec(b, "k", "n"),
                   Form{.run_time = form.run_time}.spec(y, "m", "n")};
  if (item.packed) {
    specs[0].dims[1] = gemm.k;
    specs[1] = TensorSpec::exactly(b.desc);
    specs[2].dims[1] = gemm.n;
  }
  KernelWriter w("product", device.target());
  const Tensor left = w.input("a", specs[0]);
  const Tensor right = w.input("b", specs[1]);
  ops::batched_matmul(w, left, right, ops::into(w, w.output("y", specs[2])),
                      {.transpose_a = gemm.transpose_a, .transpose_b = gemm.transpose_b});
  return kernel_contender(std::move(name), device, w.finish(), {a, b, y}, product_of(factors), 0, launches);
}

Contest product_contest(const Device& device, const ProductCase& item, bool with_clblast) {
  const Gemm& gemm = item.gemm;
  const SharedFactors factors = whole_factors(device, gemm);
  const auto operations = static_cast<double>(2 * gemm.m * gemm.n * gemm.k);
  const auto bytes =
      static_cast<double>((size_of(gemm.dtype) * gemm.k * (gemm.m + gemm.n)) + (4 * gemm.m * gemm.n));
  // A short job is queued several times, so that waking the caller is not most of it.
  const int times = operations < 1e8 && bytes < 1e7 ? 8 : 1;
  Contest contest{{product_contender("ckw", device, factors, item, times),
                   repeated(openblas_contender(device, factors), times)},
                  operations * times,
                  bytes * times};
  if (with_clblast) contest.contenders.push_back(repeated(clblast_contender(device, factors, true), times));
  if (item.form.run_time) {
    ProductCase known = item;
    known.form.run_time = false;
    contest.contenders.push_back(product_contender(with_static_sizes, device, factors, known, times));
  }
  return contest;
}

void add_product(Group& group, const ProductCase& item, bool with_clblast = false) {
  const Gemm& gemm = item.gemm;
  group.cases.push_back(
      {fmt::format("{} {}x{}x{} {}{}{}", to_string(gemm.dtype), gemm.m, gemm.n, gemm.k,
                   gemm.transpose_a ? 'T' : 'N', gemm.transpose_b ? 'T' : 'N', item.form.suffix()),
       [=](const Device& device) { return product_contest(device, item, with_clblast); }});
}

ProductCase any_form(Draw& draw, const std::array<std::int64_t, 3>& sizes, DType dtype = f32) {
  return {.gemm = {.m = sizes[0],
                   .n = sizes[1],
                   .k = sizes[2],
                   .transpose_a = draw.one_in(4),
                   .transpose_b = draw.one_in(3),
                   .dtype = dtype},
          .form = draw.form()};
}

/// Three sizes from one source.
template <typename Source>
std::array<std::int64_t, 3> three(const Source& next) {
  return {next(), next(), next()};
}

Group matmuls(Draw& draw) {
  Group group{"matmul", Unit::gflops, {}};
  const auto add = [&](const std::array<std::int64_t, 3>& sizes) {
    add_product(group, any_form(draw, sizes), true);
  };
  add(three([&] { return draw.size(1400, 2100); }));
  for (int round = 0; round < 4; ++round) {
    add(three([&] { return draw.multiple(16, 128, 1280); }));
    add(three([&] { return draw.prime(100, 1200); }));
  }
  for (int round = 0; round < 9; ++round) {
    std::array sizes = three([&] { return draw.size(512, 4096); });
    sizes[round % 3] = draw.size(1, 48);
    add(sizes);
  }
  return group;
}

Group tiny_matmuls(Draw& draw) {
  Group group{"tiny matmul", Unit::gflops, {}};
  for (int round = 0; round < 3; ++round)
    add_product(group, any_form(draw, three([&] { return draw.size(4, 96); })));
  return group;
}

Group narrow_matmuls(Draw& draw) {
  Group group{"narrow matmul", Unit::gflops, {}};
  for (const DType dtype : {f16, bf16, i8, f16, bf16, i8})
    add_product(group, any_form(draw, three([&] { return draw.size(100, 1200); }), dtype));
  return group;
}

Group packed_matmuls(Draw& draw) {
  Group group{"packed matmul", Unit::gflops, {}};
  for (int round = 0; round < 6; ++round) {
    add_product(group,
                {.gemm = {draw.size(1, 1500), draw.multiple(8, 256, 3072), draw.multiple(8, 256, 3072)},
                 .form = {.run_time = true},
                 .packed = true});
  }
  return group;
}

Group convolutions(Draw& draw) {
  Group group{"convolution", Unit::gflops, {}};
  const auto add = [&](const peers::ConvLayer& layer) {
    group.cases.push_back(
        {name_of(layer), [=](const Device& device) { return forward_contest(device, layer); }});
  };
  // As in a network, the more channels, the fewer pixels.
  const auto side = [&](std::int64_t channels) { return draw.size(3000, 6000) / channels; };
  for (int round = 0; round < 18; ++round) {
    const auto count = [&] { return round % 6 == 5 ? draw.prime(32, 400) : draw.multiple(8, 32, 640); };
    const std::int64_t channels = count();
    const std::int64_t filters = count();
    add({1, channels, filters, side(std::max(channels, filters)), draw.among({1, 1, 3, 3, 3, 5}),
         draw.among({1, 1, 2})});
  }
  for (int round = 0; round < 3; ++round) {
    add({1, draw.among({1, 3, 3, 4}), draw.multiple(8, 16, 96), draw.size(96, 320), draw.among({3, 5, 7}),
         draw.among({1, 2})});
    const std::int64_t channels = draw.multiple(8, 32, 640);
    add({static_cast<int>(channels), channels, channels, 2 * side(channels), draw.among({3, 3, 5}),
         draw.among({1, 2})});
  }
  return group;
}

Group attentions(Draw& draw) {
  Group group{"attention", Unit::gflops, {}};
  for (int round = 0; round < 4; ++round) {
    const Attention shape{draw.size(2, 16), draw.size(64, 1200), draw.multiple(16, 32, 128), draw.one_in(3)};
    group.cases.push_back(
        {name_of(shape), [=](const Device& device) { return attention_alone(device, shape); }});
  }
  return group;
}

}  // namespace

std::vector<Group> draw_products(Draw& draw) {
  return {matmuls(draw),        tiny_matmuls(draw), narrow_matmuls(draw),
          packed_matmuls(draw), convolutions(draw), attentions(draw)};
}

}  // namespace ckw::bench
