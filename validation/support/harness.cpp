#include "support/harness.h"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <sstream>

#include "support/compiler_log.h"
#include "support/guarded.h"

namespace ckw::test {
namespace {

/// Keeps devices open from test to test, since a driver can take long to start again.
class OpenDevices : public testing::Environment {
 public:
  const Device& get(const Rig& rig) {
    if (!devices_.contains(rig.name)) devices_.emplace(rig.name, Device::open(rig.device, rig.libraries));
    return devices_.at(rig.name);
  }
  void TearDown() override { devices_.clear(); }

 private:
  std::map<std::string, Device> devices_;
};

auto* const open_devices = static_cast<OpenDevices*>(testing::AddGlobalTestEnvironment(new OpenDevices));

/// As "Copy.AnyLength", without the device.
std::string test_name() {
  const testing::TestInfo& info = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string_view name = info.name();
  return fmt::format("{}.{}", info.test_suite_name(), name.substr(0, name.find('/')));
}

void fail_at(Where where, const std::string& message) {
  ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << message;
}

void save_sources(const std::vector<Kernel>& kernels, const std::string& rig) {
  const std::filesystem::path folder = std::filesystem::path(CKW_TEST_OUTPUT) / "failed" / test_name() / rig;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Kernel& kernel = kernels[i];
    const char* extension = kernel.target.language == Language::cuda ? "cu" : "cl";
    const std::filesystem::path path = folder / fmt::format("{}_{}.{}", i, kernel.entry, extension);
    std::filesystem::create_directories(folder);
    std::ofstream(path) << kernel.source;
    std::cout << "Kernel source: " << path.string() << "\n";
  }
}

}  // namespace

struct OnDevice::State {
  std::optional<Device> device;
  Target target;
  std::mt19937_64 random;
  std::vector<Kernel> kernels;
  // Oclgrind runs in this process and reports faults only on std::cerr.
  std::stringbuf oclgrind_log;
  std::streambuf* real_cerr = nullptr;
};

OnDevice::OnDevice() : state_(std::make_unique<State>()) {}
OnDevice::~OnDevice() = default;

void OnDevice::SetUp() {
  const Rig& rig = GetParam();
  const std::string name = test_name();
  if (!rig.missing.empty()) GTEST_SKIP() << rig.missing;
  if (rig.kind == Rig::Kind::oclgrind) {
    if (name.find(".Large") != std::string::npos) GTEST_SKIP() << "too large for Oclgrind";
    state_->real_cerr = std::cerr.rdbuf(&state_->oclgrind_log);
  }
  state_->device = open_devices->get(rig);
  state_->target = rig.target.empty() ? device().target() : device().target(rig.target);
  std::seed_seq seed(name.begin(), name.end());
  state_->random.seed(seed);
}

void OnDevice::TearDown() {
  if (state_->device) {
    EXPECT_NO_THROW(device().finish());
  }
  if (state_->real_cerr != nullptr) std::cerr.rdbuf(state_->real_cerr);
  const std::string log = take_oclgrind_log();
  if (!log.empty()) ADD_FAILURE() << "Oclgrind reports:\n" << log.substr(0, 3000);
  if (HasFailure()) save_sources(state_->kernels, GetParam().name);
}

std::string OnDevice::take_oclgrind_log() {
  std::string log = state_->oclgrind_log.str();
  state_->oclgrind_log.str("");
  return log;
}

const Device& OnDevice::device() const { return state_->device.value(); }

const Target& OnDevice::target() const { return state_->target; }

bool OnDevice::simulated() {
  return GetParam().kind == Rig::Kind::oclgrind || GetParam().kind == Rig::Kind::emulator;
}

Program OnDevice::build(Kernel kernel, const BuildOptions& options, Where where) {
  if (options.wide && kernel.index_type == i32) {
    if (kernel.wide_source.empty())
      throw std::invalid_argument(kernel.entry + " has no form with 64-bit indices");
    kernel.source = std::exchange(kernel.wide_source, "");
    kernel.index_type = i64;
  }
  state_->kernels.push_back(kernel);
  std::string log;
  if (kernel.target.language == Language::cuda) log = compile_cubin(kernel, {}, where).log;
  Program program = device().build(std::move(kernel), where);
  log += program.build_log();

  const std::string faults = faults_in_log(log, options);
  if (!faults.empty())
    fail_at(where, fmt::format("the compiler's log for {} has:\n{}", program.kernel().entry, faults));
  return program;
}

void OnDevice::run(const Program& program, const std::vector<Passed>& arguments, Where where) const {
  std::map<const Array*, Guarded> uploaded;
  std::vector<LaunchArgument> bound;
  for (const Passed& argument : arguments) {
    if (argument.array == nullptr) {
      bound.emplace_back(argument.scalar);
      continue;
    }
    const bool checks_bounds = GetParam().kind == Rig::Kind::oclgrind;
    bound.emplace_back(
        uploaded.try_emplace(argument.array, device(), *argument.array, checks_bounds).first->second.view());
  }
  program.launch(bound, where);

  const std::vector<Parameter>& parameters = program.kernel().parameters;
  const auto collect = [&](std::size_t i, Array* written) {
    const auto entry = uploaded.extract(arguments[i].array);
    const std::string fault = entry ? entry.mapped().collect(written) : "";
    if (!fault.empty()) fail_at(where, fmt::format("{} = {}", parameters[i].name, fault));
  };
  // Written arrays go first, since one may also be an input.
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (parameters[i].kind != Parameter::Kind::output && parameters[i].kind != Parameter::Kind::inout)
      continue;
    if (arguments[i].writable == nullptr)
      fail_at(where, parameters[i].name + " is written, but its array is const");
    collect(i, arguments[i].writable);
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) collect(i, nullptr);
}

void OnDevice::run(Kernel kernel, const std::vector<Passed>& arguments, Where where) {
  run(build(std::move(kernel), {}, where), arguments, where);
}

// These avoid the standard distributions, whose results differ between libraries.

Array OnDevice::uniform(DType dtype, const Dims& dims, double low, double high) {
  if (!is_float(dtype)) {
    return integers(dtype, dims, std::llround(std::ceil(std::max(low, lowest(dtype).real()))),
                    std::llround(std::floor(std::min(high, highest(dtype).real()))));
  }
  return Array::from(dtype, dims, [&](std::int64_t) {
    return std::lerp(low, high, static_cast<double>(state_->random() >> 11) * 0x1p-53);
  });
}

Array OnDevice::integers(DType dtype, const Dims& dims, std::int64_t low, std::int64_t high) {
  const std::uint64_t count = static_cast<std::uint64_t>(high) - low + 1;
  return Array::from(dtype, dims, [&](std::int64_t) {
    const std::uint64_t bits = state_->random();
    return static_cast<std::int64_t>(low + (count == 0 ? bits : bits % count));
  });
}

Array OnDevice::any_values(DType dtype, const Dims& dims) {
  // Through Number, a NaN of a 16-bit type loses its payload, and so cannot be taken for poison.
  return Array::from(dtype, dims, [&](std::int64_t) {
    return Number::from_bits(dtype, dtype == boolean ? state_->random() % 2 : state_->random());
  });
}

}  // namespace ckw::test
