#include "ckw/runtime/variants.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <optional>

#include "core/fail.h"
#include "runtime/passed.h"

namespace ckw {
namespace {

using backend::Passed;

TensorSpec spec_like(const Binding& binding, const backend::Memory& memory) {
  TensorSpec spec = TensorSpec::like(*binding.tensor);
  spec.alignment = static_cast<int>(std::gcd<std::uint64_t>(binding.address, spec.alignment));
  if (memory.image) spec.storage = TensorStorage::image;
  return spec;
}

Extent covering(const Extent& a, const Extent& b) {
  if (a == b) return a;
  const auto positive = [](const Extent& extent) { return extent.positive || extent.value > 0; };
  Extent result = dynamic(
      std::max<std::int64_t>(std::gcd(a.value.value_or(a.multiple_of), b.value.value_or(b.multiple_of)), 1));
  result.positive = positive(a) && positive(b);
  return result;
}

void spell_out_strides(TensorSpec& spec) {
  if (!spec.strides.empty()) return;
  spec.strides.assign(spec.dims.size(), dynamic(size_of(spec.dtype)));
  spec.strides.back() = size_of(spec.dtype);
}

/// A spec that the tensors of both have. They agree in dtype, rank and blocks.
TensorSpec covering(TensorSpec a, TensorSpec b) {
  if (a.strides.size() != b.strides.size()) {
    spell_out_strides(a);
    spell_out_strides(b);
  }
  const auto cover = [](const Extent& x, const Extent& y) { return covering(x, y); };
  std::ranges::transform(a.dims, b.dims, a.dims.begin(), cover);
  std::ranges::transform(a.strides, b.strides, a.strides.begin(), cover);
  a.offset = covering(a.offset, b.offset);
  a.alignment = std::min(a.alignment, b.alignment);
  return a;
}

std::vector<TensorSpec> specs_like(Passed& passed) {
  std::vector<TensorSpec> specs;
  for (std::size_t i = 0; i < passed.bindings.size(); ++i) {
    if (passed.memories[i] == nullptr) continue;
    const int samples = passed.batches[i] != nullptr ? passed.samples : 1;
    for (int sample = 0; sample < samples; ++sample) {
      if (passed.batches[i] != nullptr) passed.select(sample);
      TensorSpec spec = spec_like(passed.bindings[i], *passed.memories[i]);
      if (sample == 0) specs.push_back(spec);
      specs.back() = covering(std::move(specs.back()), std::move(spec));
    }
  }
  return specs;
}

bool same_kind(const Parameter& a, const Parameter& b) { return a.kind == b.kind && a.batch == b.batch; }

}  // namespace

class Variants::State {
 public:
  State(Device device, Generator generate) : device_(std::move(device)), generate_(std::move(generate)) {}

  void add(Kernel kernel, Where where) {
    if (!entries.empty() && !std::ranges::equal(kernel.parameters, entries[0].kernel.parameters, same_kind)) {
      fail(where, "the variants {} and {} do not take the same kinds of parameters", entries[0].kernel.entry,
           kernel.entry);
    }
    const auto is_weaker = [&](const Entry& entry) {
      return entry.kernel.specialisation < kernel.specialisation;
    };
    const auto place = std::ranges::find_if(entries, is_weaker);
    entries.insert(place, {.kernel = std::move(kernel)});
    last_.forget();
  }

  Program pick(std::span<const LaunchArgument> arguments, Where where) {
    passed_.bind(arguments);
    if (!last_.matches(passed_)) {
      last_.forget();
      if (generate_) generate(where);
      const auto found =
          std::ranges::find_if(entries, [&](const Entry& entry) { return fits(entry.kernel); });
      if (found == entries.end()) refuse(where);
      picked_ = found - entries.begin();
      last_.remember(passed_);
    }
    Entry& entry = entries[picked_];
    if (!entry.program) entry.program = device_.build(entry.kernel, where);
    return *entry.program;
  }

  struct Entry {
    Kernel kernel;
    std::optional<Program> program{};
  };

  std::mutex mutex;
  /// The most specialised first.
  std::vector<Entry> entries;

 private:
  void generate(Where where) {
    if (passed_.samples == 0) {
      if (entries.empty())
        fail(where, "the first launch of these variants has an empty batch, whose type is unknown");
      return;
    }
    std::vector<TensorSpec> specs = specs_like(passed_);
    if (std::ranges::count(generated_, specs) > 0) return;
    add(generate_(specs), where);
    generated_.push_back(std::move(specs));
  }

  /// Whether `holds` for the arguments, and if there are batches, for each of their samples.
  bool for_all_samples(const std::function<bool()>& holds) {
    for (int sample = 0; sample < std::max(passed_.samples, 1); ++sample) {
      if (passed_.samples > 0) passed_.select(sample);
      if (!holds()) return false;
    }
    return true;
  }

  bool fits(const Kernel& kernel) {
    return passed_.has_kinds_for(kernel) && for_all_samples([&] {
             return meets_assumptions(kernel, passed_.bindings, device_.target().compute_units);
           });
  }

  [[noreturn]] void refuse(Where where) {
    std::string reasons;
    for (const Entry& entry : entries) {
      try {
        passed_.check(entry.kernel, device_.backend(), where);
        LaunchPlanner planner(entry.kernel, device_.target().compute_units);
        for_all_samples([&] { return planner.plan(passed_.bindings, where).groups >= 0; });
      } catch (const Error& error) {
        reasons.append("\n  ").append(message_of(error));
      }
    }
    fail(where, "none of the {} variants fits this launch{}", entries.size(), reasons);
  }

  Device device_;
  Generator generate_;
  std::vector<std::vector<TensorSpec>> generated_;
  Passed passed_;
  backend::LastPassed last_;
  std::ptrdiff_t picked_ = 0;
};

Variants::Variants(const Device& device, std::vector<Kernel> kernels, Where where)
    : state_(std::make_shared<State>(device, Generator())) {
  for (Kernel& kernel : kernels) state_->add(std::move(kernel), where);
}

Variants::Variants(const Device& device, Generator generate, Where where) {
  if (!generate) fail(where, "the generator of these variants is an empty function");
  state_ = std::make_shared<State>(device, std::move(generate));
}

void Variants::add(Kernel kernel, Where where) const {
  const std::scoped_lock lock(state_->mutex);
  state_->add(std::move(kernel), where);
}

Program Variants::pick(std::span<const LaunchArgument> arguments, Where where) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->pick(arguments, where);
}

int Variants::size() const {
  const std::scoped_lock lock(state_->mutex);
  return static_cast<int>(state_->entries.size());
}

int Variants::built() const {
  const std::scoped_lock lock(state_->mutex);
  const auto is_built = [](const State::Entry& entry) { return entry.program.has_value(); };
  return static_cast<int>(std::ranges::count_if(state_->entries, is_built));
}

}  // namespace ckw
