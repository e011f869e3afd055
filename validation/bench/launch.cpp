// What a launch costs beside the bare clSetKernelArg and clEnqueueNDRangeKernel, with one kernel and one
// queue.
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <memory>

#include "bench/common.h"
#include "bench/groups.h"
#include "bench/kernels.h"

namespace ckw::bench {
namespace {

constexpr int launches_a_turn = 200;

cl_context context_of(cl_command_queue queue) {
  cl_context context = nullptr;
  check_status(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                     static_cast<void*>(&context), nullptr),
               "clGetCommandQueueInfo");
  return context;
}

/// The tensors of one launch.
struct Addition {
  Addition(const Device& device, std::int64_t length)
      : a(device.tensor(f32, {length}, random_floats(length, 1))),
        b(device.tensor(f32, {length}, random_floats(length, 2))),
        y(blank(device, {length})) {}

  void check() const {
    const std::vector<float> lhs = a.download<float>();
    const std::vector<float> rhs = b.download<float>();
    check_close(y.download<float>(), [&](std::int64_t i) { return std::exp(lhs[i] + rhs[i]); }, 4e-6);
  }

  TensorView a;
  TensorView b;
  TensorView y;
};

using Sets = std::array<Addition, 2>;
using RawKernel = std::shared_ptr<_cl_kernel>;

RawKernel build_raw(const Device& device, const Kernel& kernel) {
  const char* source = kernel.source.c_str();
  const std::string options = fmt::format("{}", fmt::join(kernel.build_options, " "));
  const std::shared_ptr<_cl_program> program(
      clCreateProgramWithSource(context_of(opencl::queue_of(device)), 1, &source, nullptr, nullptr),
      clReleaseProgram);
  check_status(clBuildProgram(program.get(), 0, nullptr, options.c_str(), nullptr, nullptr),
               "clBuildProgram");
  return {clCreateKernel(program.get(), kernel.entry.c_str(), nullptr), clReleaseKernel};
}

/// A launch as hand-written host code would make it, with every value known beforehand and nothing checked.
class RawLaunch {
 public:
  RawLaunch(const Device& device, const Kernel& kernel, RawKernel entry, const Addition& operands)
      : queue_(opencl::queue_of(device)), entry_(std::move(entry)), local_(kernel.threads) {
    const std::array tensors{&operands.a, &operands.b, &operands.y};
    const std::array bindings{Binding{&operands.a.desc}, Binding{&operands.b.desc},
                              Binding{&operands.y.desc}};
    const int units = device.target().compute_units;
    global_ = local_ * kernel.groups.evaluate(bindings, units);
    for (const Argument& argument : kernel.arguments) {
      if (argument.kind == Argument::Kind::buffer) {
        cl_mem memory = opencl::memory_of(tensors.at(argument.parameter)->buffer);
        values_.push_back({sizeof(cl_mem), reinterpret_cast<std::intptr_t>(memory)});
      } else {
        values_.push_back(
            {static_cast<std::size_t>(size_of(kernel.index_type)), argument.value.evaluate(bindings, units)});
      }
    }
  }

  void operator()() const {
    for (cl_uint i = 0; i < values_.size(); ++i)
      clSetKernelArg(entry_.get(), i, values_[i].size, &values_[i].bits);
    const cl_int status =
        clEnqueueNDRangeKernel(queue_, entry_.get(), 1, nullptr, &global_, &local_, 0, nullptr, nullptr);
    if (status != CL_SUCCESS) check_status(status, "clEnqueueNDRangeKernel");
  }

 private:
  struct Value {
    std::size_t size;
    std::int64_t bits;
  };

  cl_command_queue queue_;
  RawKernel entry_;
  std::vector<Value> values_;
  std::size_t local_;
  std::size_t global_ = 0;
};

enum class Mode : std::uint8_t {
  waited,  ///< Each launch is waited for.
  queued,  ///< A batch is queued, then waited for.
  held,    ///< The queue is held back while a batch is timed, which leaves the host's share alone.
};

/// Keeps a queue from starting anything until it is opened.
class Gate {
 public:
  void close(cl_command_queue queue) {
    event_ = clCreateUserEvent(context_of(queue), nullptr);
    check_status(clEnqueueBarrierWithWaitList(queue, 1, &event_, nullptr), "clEnqueueBarrierWithWaitList");
  }
  void open() const {
    clSetUserEventStatus(event_, CL_COMPLETE);
    clReleaseEvent(event_);
  }

 private:
  cl_event event_ = nullptr;
};

template <typename Launch>
Contender launcher(const char* name, const Device& device, Mode mode, const Launch& launch,
                   const Sets& sets) {
  Contender contender{.name = name};
  contender.check = [=] {
    for (const Addition& set : sets) set.check();
  };
  contender.run = [=] {
    for (int i = 0; i < launches_a_turn; ++i) {
      launch(i % 2);
      if (mode == Mode::waited) device.finish();
    }
    if (mode == Mode::queued) device.finish();
  };
  if (mode == Mode::held) {
    const auto gate = std::make_shared<Gate>();
    contender.before = [=] { gate->close(opencl::queue_of(device)); };
    contender.after = [=] {
      gate->open();
      device.finish();
    };
  }
  return contender;
}

/// Launches alternate between two sets of buffers, whose sizes differ if `resize` is set.
Contest launch_contest(const Device& device, Mode mode, bool resize) {
  // Each contender has outputs of its own, so that its check sees only its own work.
  const auto make_sets = [&] { return std::array{Addition(device, 64), Addition(device, resize ? 48 : 64)}; };
  const Sets ours = make_sets();
  const Sets theirs = make_sets();
  const Program program = device.build(add_exp(device.target()));
  const RawKernel entry = build_raw(device, program.kernel());
  const std::array raw{RawLaunch(device, program.kernel(), entry, theirs[0]),
                       RawLaunch(device, program.kernel(), entry, theirs[1])};
  const auto checked_launch = [=](int i) { program.launch({ours[i].a, ours[i].b, ours[i].y}); };
  const auto raw_launch = [=](int i) { raw[i](); };
  return {{launcher("ckw", device, mode, checked_launch, ours),
           launcher("raw calls", device, mode, raw_launch, theirs)},
          launches_a_turn};
}

}  // namespace

Group launch_group() {
  Group group{"launch", Unit::microseconds, {}};
  for (const bool resize : {false, true}) {
    const auto add_case = [&](const std::string& name, Mode mode) {
      group.cases.push_back({name + (resize ? ", new sizes" : ", new buffers"),
                             [=](const Device& device) { return launch_contest(device, mode, resize); }});
    };
    add_case("waited", Mode::waited);
    add_case("queued", Mode::queued);
    add_case("host only", Mode::held);
  }
  return group;
}

}  // namespace ckw::bench
