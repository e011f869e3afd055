#include "runtime/passed.h"

#include <algorithm>

#include "ckw/runtime/tensor_batch.h"
#include "core/fail.h"
#include "core/images.h"
#include "runtime/sample_table.h"

namespace ckw::backend {
namespace {

bool holds_image(const Memory* memory) { return memory != nullptr && memory->image != nullptr; }

bool is_kind_for(const Passed& passed, const Kernel& kernel, std::size_t i) {
  const Parameter& parameter = kernel.parameters[i];
  return parameter.batch == (passed.batches[i] != nullptr) &&
         is_image(parameter.spec, kernel.target) == holds_image(passed.memories[i]);
}

std::string_view kind_name(bool batch, bool image, bool number) {
  if (batch) return "a TensorBatch";
  if (image) return "an image from Device::image";
  return number ? "a number" : "a tensor in a buffer";
}

}  // namespace

Binding binding_of(const TensorView& view) {
  // Unlike `memory`, this refuses a buffer that was moved from.
  static_cast<void>(view.buffer.size());
  const Memory& memory = view.buffer.memory();
  return {.tensor = &view.desc, .address = memory.address, .space = memory.space};
}

void Passed::resize(std::size_t count) {
  bindings.resize(count);
  memories.resize(count);
  batches.resize(count);
}

void Passed::bind(std::span<const LaunchArgument> given) {
  arguments = given;
  resize(given.size());
  samples = -1;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const auto& [tensor, batch, scalar] = given[i];
    bindings[i] = tensor != nullptr ? binding_of(*tensor) : Binding{.scalar = scalar};
    memories[i] = tensor != nullptr ? &tensor->buffer.memory() : nullptr;
    batches[i] = batch != nullptr ? batch->table().get() : nullptr;
    if (batch == nullptr) continue;
    bindings[i].scalar = batch->size();
    memories[i] = &batches[i]->base();
    samples = samples < 0 ? batch->size() : std::min(samples, batch->size());
  }
}

void Passed::select(int sample) {
  for (std::size_t i = 0; i < batches.size(); ++i) {
    if (batches[i] == nullptr) continue;
    bindings[i] = binding_of(batches[i]->samples()[sample]);
    bindings[i].scalar = samples;
  }
}

bool Passed::has_kinds_for(const Kernel& kernel) const {
  bool all = kernel.parameters.size() == bindings.size();
  for (std::size_t i = 0; all && i < bindings.size(); ++i) all = is_kind_for(*this, kernel, i);
  return all;
}

void Passed::check(const Kernel& kernel, const Backend& device, Where where) const {
  check_argument_count(kernel, bindings.size(), where);
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    const std::string& name = parameter.name;
    const Memory* const memory = memories[i];
    if (!is_kind_for(*this, kernel, i)) {
      fail(where, "launch of {}: {} must be {}, but is {}", kernel.entry, name,
           kind_name(parameter.batch, is_image(parameter.spec, kernel.target),
                     parameter.kind == Parameter::Kind::scalar),
           kind_name(batches[i] != nullptr, holds_image(memory), memory == nullptr));
    }
    if (memory == nullptr) continue;
    if (memory->device.get() != &device) {
      fail(where, "launch of {}: the buffer of {} belongs to another Device than the program", kernel.entry,
           name);
    }
    if (batches[i] == nullptr) {
      check_in_buffer(name, *bindings[i].tensor, memory->bytes, where);
      check_unlocked(*memory, name, where);
    } else if (const auto size = std::ssize(batches[i]->samples()); size != samples) {
      fail(where, "launch of {}: all batches must have one size, but {} has {} samples and another has {}",
           kernel.entry, name, size, samples);
    } else {
      for (const TensorView& sample : batches[i]->samples())
        check_unlocked(sample.buffer.memory(), name, where);
    }
    if (memory->image && *memory->image != *bindings[i].tensor) {
      fail(where, "launch of {}: an image has no views, but {} is {} and its image holds {}", kernel.entry,
           name, to_string(*bindings[i].tensor), to_string(*memory->image));
    }
  }
}

bool LastPassed::matches(const Passed& passed) const {
  if (!valid_ || entries_.size() != passed.bindings.size()) return false;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    const SampleTable* const batch = passed.batches[i];
    const bool same_batch =
        entry.batch.lock().get() == batch && entry.version == (batch != nullptr ? batch->version() : 0);
    if (!same_batch || !entry.binding.matches(passed.bindings[i]) ||
        entry.space != passed.bindings[i].space || entry.image != holds_image(passed.memories[i])) {
      return false;
    }
  }
  return true;
}

void LastPassed::remember(const Passed& passed) {
  entries_.assign(passed.bindings.size(), {});
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    if (const TensorBatch* batch = passed.arguments[i].batch) {
      entry.binding.remember({.scalar = batch->size()});
      entry.batch = batch->table();
      entry.version = batch->table()->version();
    } else {
      entry.binding.remember(passed.bindings[i]);
      entry.space = passed.bindings[i].space;
      entry.image = holds_image(passed.memories[i]);
    }
  }
  valid_ = true;
}

}  // namespace ckw::backend
