// The C that runs a plan: its sizes, its setup and its steps.
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "offline/c_launcher.h"
#include "offline/names.h"

namespace ckw::offline {
namespace {

using namespace graph;
using Place = PlanTensor::Place;

class LauncherText {
 public:
  explicit LauncherText(const Contents& contents) : contents_(contents), plan_(*contents.plan) {
    DistinctNames dims;
    for (const std::string& name : plan_.dims) dims_.push_back(dims.take(c_identifier(name, "dim")));
    DistinctNames ports;
    ports.take("scratch_bytes");
    for (const auto* group : {&plan_.inputs, &plan_.outputs}) {
      for (const PlanPort& port : *group) {
        const bool written = group == &plan_.outputs;
        ports_.push_back(
            {&port, ports.take(c_identifier(port.tensor.name, written ? "output" : "input")), written});
      }
    }
  }

  void fill(Blanks& blanks) const {
    fill_dims(blanks);
    fill_ports(blanks);
    blanks["constant_count"] = std::to_string(plan_.constants.size());
    blanks["slot_count"] = std::to_string(plan_.slots.size());
    blanks["scratch"] = scratch();
    blanks["setup"] = setup();
    std::string& steps = blanks["steps"];
    std::string& run = blanks["run"];
    for (std::size_t i = 0; i < plan_.setup.size(); ++i) steps += function(plan_.setup[i], "setup", i);
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      steps += function(plan_.steps[i], "step", i);
      line(run, "  CKW_TRY(ckw_step_{}(c));", i);
    }
  }

 private:
  struct NamedPort {
    const PlanPort* port;
    std::string member;
    bool written;
  };

  Leaves leaves() const {
    return [this](const HostExpr::Step& step) { return "c->dims." + dims_[step.parameter]; };
  }
  std::string value(const HostExpr& expression) const { return c_expression(expression, leaves()); }

  void fill_dims(Blanks& blanks) const {
    std::string& members = blanks["dims"];
    std::string& checks = blanks["checks"];
    for (std::size_t i = 0; i < dims_.size(); ++i) {
      line(members, "  int64_t {};{}", dims_[i],
           dims_[i] == plan_.dims[i] ? "" : "  // " + c_label(plan_.dims[i]));
      line(checks, "  CKW_TRY(ckw_assume(&c->state, {}, c->dims.{} >= 0));",
           c_label(plan_.dims[i] + " is not negative"), dims_[i]);
    }
    if (dims_.empty()) line(members, "  int none;  // Every size is fixed, so the dims may be NULL.");
    for (const Assumption& each : plan_.assumptions)
      line(checks, "  CKW_TRY(ckw_assume(&c->state, {},\n                     {}));", c_label(each.text),
           value(each.holds));
    blanks["dim_count"] = std::to_string(dims_.size());
  }

  std::string describe(const PlanPort& port) const {
    std::vector<std::string> dims;
    for (const HostExpr& dim : port.tensor.dims) {
      const Leaves names = [&](const HostExpr::Step& step) { return plan_.dims[step.parameter]; };
      dims.push_back(dim.steps.size() == 1 ? c_expression(dim, names) : "?");
    }
    return fmt::format("{}: {}[{}]{}{}", port.tensor.name, to_string(port.tensor.dtype),
                       fmt::join(dims, ", "), port.layout.empty() ? "" : " as ", port.layout);
  }

  void fill_ports(Blanks& blanks) const {
    for (const auto& [port, member, written] : ports_) {
      const PlanTensor& tensor = port->tensor;
      line(blanks["buffers"], "  {} {};  // {} {}", blanks.at("memory"), member, written ? "Output" : "Input",
           c_label(describe(*port)));
      line(blanks["shapes"], "  {}_shape {};", contents_.name, member);
      line(blanks["measures"], "  sizes->{} = ({}_shape){{{}, {}, {{{}}}}};", member, contents_.name,
           value(port->bytes), tensor.dims.size(), c_list(tensor.dims, leaves()));
      line(blanks["measures"], "  CKW_TRY(ckw_check_size(&c->state, {}, sizes->{}.bytes));",
           c_label(tensor.name), member);
      line(blanks["ports"],
           "      {{.name = {0}, .written = {1}, .bytes = sizes.{2}.bytes, .value.memory = buffers->{2}}},",
           c_label(tensor.name), written ? 1 : 0, member);
    }
    blanks["max_rank"] = std::to_string(max_tensor_rank);
  }

  std::string scratch() const {
    std::string out;
    for (std::size_t i = 0; i < plan_.slots.size(); ++i) {
      line(out, "  c->slots[{}] = ckw_add(c->slots[{}], {});", i + 1, i,
           value(slot_end(HostExpr::constant(0), plan_.slots[i])));
    }
    return out;
  }

  std::string memory(const PlanTensor& tensor) const {
    if (tensor.place == Place::scratch) return "c->arena";
    if (tensor.place == Place::constant) return fmt::format("c->constants[{}]", tensor.index);
    return "c->buffers." +
           ports_[tensor.index + (tensor.place == Place::output ? plan_.inputs.size() : 0)].member;
  }

  std::string tensor_value(const PlanTensor& tensor) const {
    std::string offset = value(tensor.offset);
    if (tensor.place == Place::scratch) {
      const std::string slot = fmt::format("c->slots[{}]", tensor.index);
      offset = tensor.offset.as_constant() == 0 ? slot : fmt::format("ckw_add({}, {})", slot, offset);
    }
    return fmt::format("{{.memory = {}, .offset = {}, .dims = {{{}}}, .strides = {{{}}}}}", memory(tensor),
                       offset, c_list(tensor.dims, leaves()), c_list(tensor.strides, leaves()));
  }

  std::string function(const Step& step, std::string_view kind, std::size_t number) const {
    const Kernel& kernel = plan_.kernels[step.kernel];
    std::string out;
    line(out, "// {}", c_label(fmt::format("{}: {}", kernel.entry, fmt::join(step.nodes, ", "))));
    line(out, "static ckw_status ckw_{}_{}({}_context* c) {{", kind, number, contents_.name);
    line(out, "  ckw_value v[] = {{");
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      const Step::Argument& argument = step.arguments[i];
      const DType dtype = kernel.parameters[i].spec.dtype;
      if (!argument.tensor && dtype != i64)
        fail(contents_.where, "a C launcher passes only i64 numbers to a step, but {} takes {}.",
             kernel.entry, to_string(dtype));
      line(out, "      {},",
           argument.tensor ? tensor_value(*argument.tensor) : c_scalar(dtype, value(argument.scalar)));
    }
    line(out, "  }};\n  return ckw_launch_{}(&c->state, v);\n}}\n", step.kernel);
    return out;
  }

  /// A constant is on the device only from the first step that needs it, and unless it is kept, to the last.
  std::string setup() const {
    const std::size_t end = plan_.setup.size();
    std::vector<std::size_t> first(plan_.constants.size(), end);
    std::vector<std::size_t> last(first);
    for (std::size_t step = 0; step < end; ++step) {
      for (const Step::Argument& argument : plan_.setup[step].arguments) {
        if (!argument.tensor) continue;
        first[argument.tensor->index] = std::min(first[argument.tensor->index], step);
        last[argument.tensor->index] = step;
      }
    }
    std::vector<std::string> before(end + 1);
    std::vector<std::string> after(end + 1);
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < plan_.constants.size(); ++i) {
      const PlanConstant& constant = plan_.constants[i];
      line(before[first[i]], "  CKW_TRY(ckw_allocate(&c->state, {}, {}, &c->constants[{}]));  // {}",
           constant.size, constant.bytes ? fmt::format("bytes + {}", offset) : "NULL", i,
           c_label(constant.name));
      if (constant.bytes) offset += constant.size;
      if (!constant.kept) line(after[last[i]], "  ckw_release(&c->state, &c->constants[{}]);", i);
    }
    std::string out;
    for (std::size_t step = 0; step <= end; ++step) {
      out += before[step];
      if (step < end) line(out, "  CKW_TRY(ckw_setup_{}(c));", step);
      out += after[step];
    }
    return out;
  }

  const Contents& contents_;
  const Plan& plan_;
  std::vector<std::string> dims_;
  /// The inputs, and then the outputs.
  std::vector<NamedPort> ports_;
};

}  // namespace

Interface c_graph_interface(const Contents& contents, Blanks blanks) {
  LauncherText(contents).fill(blanks);
  return {.header = filled("graph.h.in", blanks), .source = filled("graph.c.in", blanks)};
}

}  // namespace ckw::offline
