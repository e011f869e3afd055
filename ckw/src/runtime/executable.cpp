#include "ckw/runtime/executable.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "ckw/runtime/tuner.h"
#include "core/fail.h"
#include "core/launch.h"
#include "core/overlap.h"
#include "runtime/backend.h"
#include "runtime/passed.h"

namespace ckw::graph {
namespace {

using Views = std::span<const TensorView>;
/// Buffers by their size.
using Spares = std::multimap<std::int64_t, Buffer>;
constexpr std::int64_t largest_spare = 32 << 20;

}  // namespace

class Executable::State {
 public:
  State(Device owner, Plan given, const BuildProgress& progress, Where where)
      : device(std::move(owner)),
        plan(std::move(given)),
        programs_(device.build(plan.kernels, progress, where)),
        constants_(plan.constants.size()),
        arena_(device.allocate(0, where)),
        sizes_(plan) {
    std::size_t most_arguments = 0;
    for (const Kernel& kernel : plan.kernels)
      most_arguments = std::max(most_arguments, kernel.parameters.size());
    views_.reserve(most_arguments);
    arguments_.reserve(most_arguments);
    inputs_.reserve(plan.inputs.size());
    std::size_t tensors = 0;
    for (const Step& step : plan.steps) tensors += step.arguments.size();
    descs_.reserve(tensors);
    set_up(where);
    if (plan.dims.empty()) reserve(Sizes(plan, {}, where), where);
  }

  void reserve(const Sizes& sizes, Where where) {
    if (sizes.scratch_bytes() <= arena_.size()) return;
    try {
      arena_ = device.allocate(sizes.scratch_bytes(), where);
    } catch (const Error& error) {
      fail(error.kind(), where,
           "the graph's intermediate tensors need an arena of {} bytes at these dims: {}. Run it on smaller "
           "inputs.",
           sizes.scratch_bytes(), message_of(error));
    }
  }

  const Sizes& bind(Views inputs, Where where) {
    inputs_.clear();
    for (const TensorView& input : inputs) inputs_.push_back(&input.desc);
    if (sizes_.bind(inputs_, where)) described_ = false;
    return sizes_;
  }

  /// Checks all before it queues anything. `around` is given each launch to make.
  template <typename Around>
  void run(Views inputs, Views outputs, const Around& around, Where where) {
    bind(inputs, where);
    check(inputs, outputs, where);
    reserve(sizes_, where);
    if (!described_) {
      descs_.clear();
      for (const Step& step : plan.steps) describe(step, where);
      described_ = true;
    }
    std::size_t next_desc = 0;
    for (const Step& step : plan.steps) around([&] { launch(step, inputs, outputs, next_desc, where); });
  }

  const Device device;
  Plan plan;
  /// Guards all below. A run holds it while it queues, so the runs that share the arena do not interleave.
  std::mutex mutex;

 private:
  /// Keeps the peak of memory near what a run needs. The largest constants go first, while little else is
  /// held beside their host copies. One that only the setup reads comes just before its first use, and hands
  /// on its buffer after its last.
  void set_up(Where where) {
    std::vector<int> plain;
    for (int index = 0; index < std::ssize(plan.constants); ++index) {
      if (plan.constants[index].kept && plan.constants[index].bytes) plain.push_back(index);
    }
    std::ranges::sort(plain, std::greater(), [&](int index) { return plan.constants[index].size; });
    Spares spares;
    for (const int index : plain) upload(index, spares, where);

    std::vector<const Step*> last_use(plan.constants.size());
    const auto for_constants = [](const Step& step, const auto& visit) {
      for (const Step::Argument& argument : step.arguments) {
        if (argument.tensor) visit(argument.tensor->index);
      }
    };
    for (const Step& step : plan.setup) for_constants(step, [&](int index) { last_use[index] = &step; });
    for (const Step& step : plan.setup) {
      for_constants(step, [&](int index) { upload(index, spares, where); });
      descs_.clear();
      describe(step, where);
      std::size_t next_desc = 0;
      launch(step, {}, {}, next_desc, where);
      for_constants(step, [&](int index) {
        if (last_use[index] != &step || plan.constants[index].kept || !constants_[index]) return;
        spares.emplace(constants_[index]->size(), *constants_[index]);
        constants_[index].reset();
      });
    }
    // What no step fills is empty.
    for (int index = 0; index < std::ssize(plan.constants); ++index) {
      if (plan.constants[index].kept) upload(index, spares, where);
    }
    device.finish(where);
  }

  void upload(int index, Spares& spares, Where where) {
    if (constants_[index]) return;
    PlanConstant& constant = plan.constants[index];
    // One that is far larger than the rest is not worth holding.
    spares.erase(spares.upper_bound(std::max(largest_spare, 2 * constant.size)), spares.end());
    const auto spare = constant.kept ? spares.end() : spares.lower_bound(constant.size);
    if (!constant.kept && spare == spares.end()) spares.clear();
    constants_[index] =
        spare == spares.end() ? device.allocate(constant.size, where) : spares.extract(spare).mapped();
    if (!constant.bytes) return;
    if (std::ssize(constant.bytes->data) != constant.size)
      fail(where, "the plan lacks the bytes of the constant '{}'. An Executable's own plan has none.",
           constant.name);
    constants_[index]->write(constant.bytes->data, 0, where);
    constant.bytes = Bytes();
  }

  void check_port(const PlanPort& port, const TensorView& view, Where where) const {
    const std::string& name = port.tensor.name;
    const backend::Memory& memory = view.buffer.memory();
    if (memory.device.get() != &device.backend())
      fail(where, "the buffer of '{}' belongs to another Device than the graph.", name);
    check_in_buffer(name, view.desc, memory.bytes, where);
    backend::check_unlocked(memory, name, where);
    if (view.desc.elements() > 0 &&
        (view.desc.offset() % port_alignment != 0 || memory.address % port_alignment != 0)) {
      fail(where, "'{}' must start at a multiple of {} bytes, in a buffer that does too, but is {}.", name,
           port_alignment, to_string(view.desc));
    }
  }

  void check(Views inputs, Views outputs, Where where) const {
    if (outputs.size() != plan.outputs.size())
      fail(where, "the graph has {} outputs, but was given {}.", plan.outputs.size(), outputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) check_port(plan.inputs[i], inputs[i], where);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      sizes_.check(plan.outputs[i], outputs[i].desc, where);
      check_port(plan.outputs[i], outputs[i], where);
      const auto check_apart = [&](const PlanPort& port, const TensorView& other) {
        if (may_overlap(backend::binding_of(outputs[i]), backend::binding_of(other)))
          fail(where, "the output '{}' overlaps '{}'. Give it memory of its own.",
               plan.outputs[i].tensor.name, port.tensor.name);
      };
      for (std::size_t j = 0; j < inputs.size(); ++j) check_apart(plan.inputs[j], inputs[j]);
      for (std::size_t j = 0; j < i; ++j) check_apart(plan.outputs[j], outputs[j]);
    }
  }

  void describe(const Step& step, Where where) {
    for (const Step::Argument& argument : step.arguments) {
      if (argument.tensor) descs_.push_back(sizes_.desc(*argument.tensor, where));
    }
  }

  [[nodiscard]] TensorView view_of(const PlanTensor& tensor, const TensorDesc& desc, Views inputs,
                                   Views outputs) const {
    if (tensor.place == PlanTensor::Place::scratch) return {arena_, desc};
    if (tensor.place == PlanTensor::Place::constant) return {*constants_[tensor.index], desc};
    const TensorView& port = (tensor.place == PlanTensor::Place::input ? inputs : outputs)[tensor.index];
    const std::int64_t start = port.desc.elements() > 0 ? port.desc.offset() : 0;
    return {port.buffer, start == 0 ? desc : desc.with_offset(desc.offset() + start)};
  }

  void launch(const Step& step, Views inputs, Views outputs, std::size_t& next_desc, Where where) {
    views_.clear();
    arguments_.clear();
    for (const auto& [tensor, scalar] : step.arguments) {
      if (tensor) {
        arguments_.emplace_back(views_.emplace_back(view_of(*tensor, descs_[next_desc++], inputs, outputs)));
      } else {
        arguments_.emplace_back(sizes_(scalar));
      }
    }
    programs_[step.kernel].launch(arguments_, where);
    views_.clear();
  }

  std::vector<Program> programs_;
  std::vector<std::optional<Buffer>> constants_;
  Buffer arena_;
  Sizes sizes_;
  /// Of each step's tensors in turn, for the present dims if `described_`.
  std::vector<TensorDesc> descs_;
  bool described_ = false;
  // Room for one run, or one launch.
  std::vector<const TensorDesc*> inputs_;
  std::vector<TensorView> views_;
  std::vector<LaunchArgument> arguments_;
};

Executable::Executable(const Device& device, Plan plan, const BuildProgress& progress, Where where)
    : state_(std::make_shared<State>(device, std::move(plan), progress, where)) {}

const Plan& Executable::plan() const { return state_->plan; }
const Device& Executable::device() const { return state_->device; }

void Executable::run(Views inputs, Views outputs, Where where) const {
  const std::scoped_lock lock(state_->mutex);
  state_->run(inputs, outputs, [](const auto& launch) { launch(); }, where);
}

std::vector<TensorView> Executable::operator()(const std::vector<TensorView>& inputs, Where where) const {
  std::vector<TensorView> outputs = new_outputs(inputs, where);
  run(inputs, outputs, where);
  return outputs;
}

std::vector<TensorView> Executable::new_outputs(Views inputs, Where where) const {
  const std::scoped_lock lock(state_->mutex);
  const Sizes& sizes = state_->bind(inputs, where);
  std::vector<TensorView> outputs;
  for (const PlanPort& port : plan().outputs)
    outputs.push_back(device().tensor(sizes.desc(port.tensor, where), where));
  return outputs;
}

void Executable::reserve(const DimValues& dims, Where where) const {
  const std::scoped_lock lock(state_->mutex);
  state_->reserve(Sizes(plan(), dims, where), where);
}

std::vector<double> Executable::profile(Views inputs, Views outputs, Where where) const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<double> seconds;
  state_->run(
      inputs, outputs, [&](const auto& launch) { seconds.push_back(device().time(launch, where)); }, where);
  return seconds;
}

Executable compile(Graph graph, const Device& device, const CompileOptions& options, Where where) {
  const Target target = options.target.value_or(device.target());
  PlanOptions planning = options.plan;
  if (!planning.tuned)
    planning.tuned = [&](const std::string& key) { return tuned_config(device, target, key); };
  Plan planned = plan(graph, target, planning, where);
  graph = Graph();
  return {device, std::move(planned), options.progress, where};
}

}  // namespace ckw::graph
