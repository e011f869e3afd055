#include "runtime/batch_planner.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "core/overlap.h"
#include "runtime/sample_table.h"

namespace ckw::backend {
namespace {

struct Sample {
  Binding binding;
  const Parameter* parameter;
  int number;

  [[nodiscard]] bool written() const { return parameter->kind != Parameter::Kind::input; }
  [[nodiscard]] std::pair<std::uintptr_t, std::uint64_t> place(std::int64_t byte) const {
    return {reinterpret_cast<std::uintptr_t>(binding.space), binding.address + byte};
  }
  [[nodiscard]] auto begin() const { return place(binding.tensor->first_byte()); }
  [[nodiscard]] auto end() const { return place(binding.tensor->end_byte()); }
  [[nodiscard]] std::string describe() const {
    return fmt::format("{}[{}] = {}", parameter->name, number, to_string(*binding.tensor));
  }
};

std::vector<Sample> samples_by_address(const Kernel& kernel, Passed& passed) {
  std::vector<Sample> samples;
  for (int number = 0; number < passed.samples; ++number) {
    passed.select(number);
    for (std::size_t i = 0; i < passed.batches.size(); ++i) {
      if (passed.batches[i] != nullptr)
        samples.push_back({passed.bindings[i], &kernel.parameters[i], number});
    }
  }
  std::ranges::stable_sort(samples, {}, &Sample::begin);
  return samples;
}

/// Refuses a written sample that overlaps one of another number; each sample's own plan has seen to the rest.
/// It sweeps up the addresses, and keeps the samples that reach as far as it has come.
void check_samples_apart(const Kernel& kernel, Passed& passed, Where where) {
  const std::vector<Sample> samples = samples_by_address(kernel, passed);
  std::vector<const Sample*> read;
  std::vector<const Sample*> written;
  for (const Sample& sample : samples) {
    const auto check_against = [&](std::vector<const Sample*>& open) {
      std::erase_if(open, [&](const Sample* other) { return other->end() <= sample.begin(); });
      for (const Sample* other : open) {
        if (other->number == sample.number || !may_overlap(other->binding, sample.binding)) continue;
        fail(where, "launch of {}: {} overlaps {}, and one of them is written", kernel.entry,
             other->describe(), sample.describe());
      }
    };
    check_against(written);
    if (sample.written()) check_against(read);
    (sample.written() ? written : read).push_back(&sample);
  }
}

}  // namespace

const LaunchPlan& BatchPlanner::plan(Passed& passed, const Device& device, Where where) {
  if (!last_.matches(passed)) {
    last_.forget();
    std::vector<std::int32_t> firsts = plan_samples(passed, where);
    check_samples_apart(kernel_, passed, where);
    upload(std::move(firsts), device, where);
    last_.remember(passed);
  }
  for (SampleTable* batch : passed.batches) {
    if (batch != nullptr && plan_.groups > 0) batch->upload(where);
  }
  return plan_;
}

std::vector<std::int32_t> BatchPlanner::plan_samples(Passed& passed, Where where) {
  std::vector<std::int32_t> firsts;
  if (passed.samples == 0) plan_ = planner_.plan(passed.bindings, where);
  std::int64_t total = 0;
  bool wide = false;
  for (int sample = 0; sample < passed.samples; ++sample) {
    passed.select(sample);
    try {
      plan_ = planner_.plan(passed.bindings, where);
    } catch (const Error& error) {
      fail(error.kind(), where, "{} (at sample {})", message_of(error), sample);
    }
    wide = wide || plan_.wide;
    if (!kernel_.per_sample) continue;
    firsts.push_back(static_cast<std::int32_t>(total));
    total += plan_.groups;
    check_groups(kernel_, total, where);
  }
  plan_.wide = plan_.wide || wide;
  if (kernel_.per_sample) plan_.groups = total;
  return firsts;
}

void BatchPlanner::upload(std::vector<std::int32_t> firsts, const Device& device, Where where) {
  if (std::ranges::count(kernel_.arguments, Argument::Kind::first_groups, &Argument::kind) == 0) return;
  const std::size_t bytes = std::span(firsts).size_bytes();
  if (!first_groups_ || std::cmp_less(first_groups_->size(), bytes)) {
    first_groups_ = device.allocate(static_cast<std::int64_t>(std::bit_ceil(bytes)), where);
    uploaded_.clear();
  }
  if (firsts == uploaded_) return;
  uploaded_.clear();
  first_groups_->write(std::as_bytes(std::span(firsts)), 0, where);
  uploaded_ = std::move(firsts);
}

}  // namespace ckw::backend
