#include "bench/blas.h"

#include <cblas.h>
#include <clblast.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <stdexcept>

namespace ckw::bench {
namespace {

/// The parameters of each of CLBlast's kernels.
using Tuning = std::map<std::string, std::unordered_map<std::string, std::size_t>>;

/// The best of 11 sets at 1024 cubed, on PoCL 3.1 with AVX2.
Tuning tuned_for_pocl() {
  return {{"Xgemm",
           {{"GEMMK", 1},
            {"KREG", 1},
            {"KWG", 1},
            {"KWI", 1},
            {"MDIMA", 2},
            {"MDIMC", 2},
            {"NDIMB", 8},
            {"NDIMC", 8},
            {"MWG", 32},
            {"NWG", 32},
            {"VWM", 8},
            {"VWN", 1},
            {"SA", 0},
            {"SB", 0},
            {"STRM", 0},
            {"STRN", 0}}},
          {"GemmRoutine", {{"XGEMM_MIN_INDIRECT_SIZE", 1}}}};
}

void check_clblast(clblast::StatusCode status, const char* call) {
  check_status(static_cast<int>(status), call);
}

/// CLBlast keeps one tuning for a device, so the tuned contender puts the default back after each run.
void apply(cl_device_id device, const Tuning& tuning) {
  for (const auto& [kernel, parameters] : tuning) {
    check_clblast(clblast::OverrideParameters(device, kernel, clblast::Precision::kSingle, parameters),
                  "OverrideParameters");
  }
}

Tuning present_tuning(cl_device_id device) {
  Tuning tuning = tuned_for_pocl();
  for (auto& [kernel, parameters] : tuning) {
    parameters.clear();
    check_clblast(clblast::RetrieveParameters(device, kernel, clblast::Precision::kSingle, parameters),
                  "RetrieveParameters");
  }
  return tuning;
}

void set_up_openblas(const Device& device) {
  const int cores = device.target().compute_units;
  openblas_set_num_threads(cores);
  if (openblas_get_num_threads() != cores) throw std::runtime_error("OpenBLAS does not use all the cores");
  // Its last thread is the caller's, which moves to the core that is left.
  for (int worker = 0; worker + 1 < cores; ++worker) {
    cpu_set_t core = only_core(worker);
    openblas_setaffinity(worker, sizeof(core), &core);
  }
#ifdef __x86_64__
  // On a CPU that it does not know, OpenBLAS falls back to SSE kernels.
  constexpr auto with_avx2 =
      std::to_array<std::string_view>({"Haswell", "Zen", "SkylakeX", "Cooperlake", "SapphireRapids"});
  const std::string_view kernels = openblas_get_corename();
  if (__builtin_cpu_supports("avx2") && std::ranges::find(with_avx2, kernels) == with_avx2.end()) {
    throw std::runtime_error(fmt::format(
        "OpenBLAS runs its {} kernels on a CPU with AVX2; set OPENBLAS_CORETYPE=Haswell", kernels));
  }
#endif
}

}  // namespace

Factors::Factors(const Device& device, const Gemm& sizes)
    : gemm(sizes),
      host_a(random_floats(gemm.m * gemm.k, 1)),
      host_b(random_floats(gemm.k * gemm.n, 2)),
      a(device.tensor(f32, gemm.a_dims(), host_a)),
      b(device.tensor(f32, gemm.b_dims(), host_b)) {}

double Factors::product(std::int64_t flat) const {
  const std::int64_t row = flat / gemm.n;
  const std::int64_t column = flat % gemm.n;
  double sum = 0;
  for (std::int64_t k = 0; k < gemm.k; ++k) {
    const double left = host_a[gemm.transpose_a ? (k * gemm.m) + row : (row * gemm.k) + k];
    sum += left * host_b[gemm.transpose_b ? (column * gemm.k) + k : (k * gemm.n) + column];
  }
  return sum;
}

double Factors::tolerance() const { return 2e-7 * static_cast<double>(gemm.k); }

Reference product_of(const SharedFactors& factors) {
  return [factors](std::int64_t flat) { return factors->product(flat); };
}

Contender clblast_contender(const Device& device, bool tuned) {
  cl_device_id id = nullptr;
  check_status(clGetCommandQueueInfo(opencl::queue_of(device), CL_QUEUE_DEVICE, sizeof(cl_device_id),
                                     static_cast<void*>(&id), nullptr),
               "clGetCommandQueueInfo");
  Contender contender{.name = "CLBlast"};
  contender.before = [id, tuning = tuned ? tuned_for_pocl() : Tuning()] { apply(id, tuning); };
  contender.after = [id, tuning = tuned ? present_tuning(id) : Tuning()] { apply(id, tuning); };
  return contender;
}

Product clblast_product(const Device& device, const Contender& contender, const Gemm& gemm, float scale) {
  const auto order = [](bool transposed) {
    return transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo;
  };
  cl_command_queue queue = opencl::queue_of(device);

  // With scratch space of its own, CLBlast does not allocate in each call.
  const std::size_t a_pitch = gemm.a_dims()[1];
  const std::size_t b_pitch = gemm.b_dims()[1];
  std::size_t scratch_bytes = 0;
  contender.before();
  check_clblast(clblast::GemmTempBufferSize<float>(clblast::Layout::kRowMajor, order(gemm.transpose_a),
                                                   order(gemm.transpose_b), gemm.m, gemm.n, gemm.k, 0,
                                                   a_pitch, 0, b_pitch, 0, gemm.n, &queue, scratch_bytes),
                "GemmTempBufferSize");
  contender.after();
  const Buffer scratch = device.allocate(static_cast<std::int64_t>(scratch_bytes));

  return [=](const Buffer& a, const Buffer& b, const Buffer& y) mutable {
    check_clblast(clblast::Gemm(clblast::Layout::kRowMajor, order(gemm.transpose_a), order(gemm.transpose_b),
                                gemm.m, gemm.n, gemm.k, scale, opencl::memory_of(a), 0, a_pitch,
                                opencl::memory_of(b), 0, b_pitch, 0.0F, opencl::memory_of(y), 0, gemm.n,
                                &queue, nullptr, opencl::memory_of(scratch)),
                  "Gemm");
  };
}

Contender clblast_contender(const Device& device, const SharedFactors& factors, bool tuned) {
  const TensorView y = blank(device, {factors->gemm.m, factors->gemm.n});
  Contender contender = clblast_contender(device, tuned);
  contender.check = [=] { check_close(y.download<float>(), product_of(factors), factors->tolerance()); };
  contender.run = [=, product = clblast_product(device, contender, factors->gemm)] {
    product(factors->a.buffer, factors->b.buffer, y.buffer);
    device.finish();
  };
  return contender;
}

Contender openblas_contender(const Device& device, const SharedFactors& factors) {
  set_up_openblas(device);
  const Gemm gemm = factors->gemm;
  const auto y = std::make_shared<std::vector<float>>(gemm.m * gemm.n, NAN);
  const auto order = [](bool transposed) { return transposed ? CblasTrans : CblasNoTrans; };
  const auto m = static_cast<blasint>(gemm.m);
  const auto n = static_cast<blasint>(gemm.n);
  const auto k = static_cast<blasint>(gemm.k);
  const auto run = [=] {
    cblas_sgemm(CblasRowMajor, order(gemm.transpose_a), order(gemm.transpose_b), m, n, k, 1,
                factors->host_a.data(), gemm.transpose_a ? m : k, factors->host_b.data(),
                gemm.transpose_b ? k : n, 0, y->data(), n);
  };
  return {"OpenBLAS", run, [=] { check_close(*y, product_of(factors), factors->tolerance()); }};
}

}  // namespace ckw::bench
