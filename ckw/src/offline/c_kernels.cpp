// The C that checks and queues each kernel, and the functions that a folder of kernels alone offers.
#include <fmt/ranges.h>

#include <algorithm>

#include "core/blocks.h"
#include "core/carriers.h"
#include "core/fail.h"
#include "core/images.h"
#include "core/launch.h"
#include "offline/c_launcher.h"
#include "offline/expression_text.h"
#include "offline/names.h"

namespace ckw::offline {
namespace {

using Op = HostExpr::Op;

/// C has no 16-bit floats, so those are passed as their bits.
DType c_dtype(DType dtype) {
  if (dtype == boolean) return u8;
  return dtype == f16 || dtype == bf16 ? u16 : dtype;
}

std::string c_type(DType dtype) {
  if (dtype == boolean) return "int";
  const DType held = c_dtype(dtype);
  if (is_float(held)) return held == f32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_signed(held) ? "" : "u", bit_size(held));
}

bool is_scalar(const Parameter& parameter) { return parameter.kind == Parameter::Kind::scalar; }

class KernelText {
 public:
  KernelText(const Contents& contents, std::size_t number)
      : contents_(contents), kernel_(contents.kernels[number]), number_(number) {
    const auto batch = std::ranges::find(kernel_.parameters, true, &Parameter::batch);
    if (batch != kernel_.parameters.end())
      refuse(fmt::format("its parameter '{}' is a ragged batch", batch->name));
  }

  std::string write() {
    line(out_, "// {}", kernel_.entry);
    tables();
    line(out_, "static inline ckw_status ckw_launch_{}(ckw_state* s, ckw_value* v) {{", number_);
    line(out_, "  CKW_TRY(ckw_begin(s, &ckw_kernel_{}, v));", number_);
    for (const Assumption& each : kernel_.assumptions)
      line(out_, "  CKW_TRY(ckw_assume(s, {},\n                     {}));", c_label(each.text),
           value(each.holds));
    line(out_, "  CKW_TRY(ckw_check_overlap(s, v));");
    line(out_, "  const int64_t groups = {};", value(kernel_.groups));
    line(out_, "  if (groups <= 0) return CKW_OK;");
    std::string arguments;
    for (std::size_t i = 0; i < kernel_.arguments.size(); ++i) line(arguments, "      {},", argument(i));
    line(out_, "  const int64_t bounds[] = {{{}}};", list(kernel_.index_bounds));
    line(out_, "  ckw_argument arguments[] = {{\n{}      {{0}}}};", arguments);
    line(out_, "  return ckw_launch(s, v, arguments, groups, bounds, CKW_COUNT(bounds));\n}}\n");
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    fail(contents_.where,
         "a C launcher cannot launch {}, since {}. With `launcher = false`, the folder is still of use to "
         "load_kernels.",
         kernel_.entry, cause);
  }

  std::string leaf(const HostExpr::Step& step) const {
    if (step.op == Op::compute_units) return "s->compute_units";
    if (step.op == Op::scalar && is_float(kernel_.parameters[step.parameter].spec.dtype))
      refuse("its launch depends on a float");
    const std::string member = fmt::format("v[{}].{}", step.parameter, name_of(step.op));
    return step.op <= Op::stride ? fmt::format("{}s[{}]", member, step.value) : member;
  }

  Leaves leaves() const {
    return [this](const HostExpr::Step& step) { return leaf(step); };
  }
  std::string value(const HostExpr& expression) const { return c_expression(expression, leaves()); }
  std::string list(const std::vector<HostExpr>& expressions) const { return c_list(expressions, leaves()); }

  /// A '1' for each parameter that may be the very same view.
  std::string aliases(const Parameter& parameter) const {
    std::string marks(kernel_.parameters.size(), '0');
    for (const int other : parameter.may_alias) {
      const TensorSpec& spec = kernel_.parameters[other].spec;
      if (bit_size(spec.dtype) == bit_size(parameter.spec.dtype) && spec.rank() == parameter.spec.rank() &&
          spec.blocks == parameter.spec.blocks) {
        marks[other] = '1';
      }
    }
    return marks;
  }

  std::string parameter_row(const Parameter& parameter) const {
    std::string row = fmt::format(".name = {}", c_label(parameter.name));
    if (is_scalar(parameter)) return row;
    const TensorSpec& spec = parameter.spec;
    row += fmt::format(", .is_tensor = 1, .rank = {}, .unit = {}, .brick_bytes = {}", spec.rank(),
                       stride_unit(spec.dtype), brick_bytes(spec.dtype, spec.blocks));
    if (!spec.blocks.empty()) {
      std::vector<std::int64_t> sizes(spec.rank());
      for (int axis = 0; axis < spec.rank(); ++axis) sizes[axis] = block_size(spec.blocks, axis);
      row += fmt::format(", .blocks = {{{}}}", fmt::join(sizes, ", "));
    }
    if (is_image(spec, kernel_.target)) row += ", .is_image = 1";
    if (parameter.kind != Parameter::Kind::input)
      row += fmt::format(", .aliases = \"{}\"", aliases(parameter));
    return row;
  }

  void tables() {
    line(out_, "static const ckw_parameter ckw_parameters_{}[] = {{", number_);
    for (const Parameter& parameter : kernel_.parameters) line(out_, "    {{{}}},", parameter_row(parameter));
    line(out_, "    {{0}}}};");
    std::string options;
    for (const std::string& option : kernel_.build_options) options += c_string(option) + ", ";
    line(out_, "static const char* const ckw_options_{}[] = {{{}NULL}};", number_, options);
    std::array<std::string, 2> sources{"NULL", "NULL"};
    for (const KernelForm& form : contents_.forms[number_])
      sources.at(form.wide ? 1 : 0) = fmt::format("&ckw_source_{}_{}", number_, form.wide ? 64 : 32);
    line(out_, "static const ckw_kernel ckw_kernel_{} = {{", number_);
    line(out_, "    .entry = \"{}\", .number = {}, .threads = {}, .shared_bytes = {},", kernel_.entry,
         number_, kernel_.threads, kernel_.shared_bytes);
    line(out_, "    .sources = {{{1}}}, .options = ckw_options_{0}, .parameters = ckw_parameters_{0}}};\n",
         number_, fmt::join(sources, ", "));
  }

  /// A tensor map is encoded first.
  std::string argument(std::size_t i) {
    const Argument& argument = kernel_.arguments[i];
    if (argument.kind == Argument::Kind::buffer) return fmt::format("ckw_buffer(&v[{}])", argument.parameter);
    if (argument.kind == Argument::Kind::component)
      return fmt::format("ckw_index({})", value(argument.value));
    if (argument.kind == Argument::Kind::scalar)
      return fmt::format("ckw_bytes(&v[{}].as, {})", argument.parameter, argument_bytes(argument, false));
    const TensorMap& map = argument.map;
    line(out_, "  const ckw_map_shape shape_{} = {{", i);
    line(out_, "      .rank = {}, .element_bytes = {}, .swizzle_bytes = {}, .box = {{{}}},", map.dims.size(),
         size_of(kernel_.parameters[argument.parameter].spec.dtype), map.swizzle_bytes,
         fmt::join(map.box, ", "));
    line(out_, "      .dims = {{{}}},\n      .strides = {{{}}}}};", list(map.dims), list(map.strides));
    line(out_, "  ckw_map map_{};", i);
    line(out_, "  CKW_TRY(ckw_encode(s, &v[{0}], &shape_{1}, &map_{1}));", argument.parameter, i);
    return fmt::format("ckw_bytes(map_{}.aligned, 128)", i);
  }

  const Contents& contents_;
  const Kernel& kernel_;
  std::size_t number_;
  std::string out_;
};

std::string signature(const Contents& contents, const Kernel& kernel, const std::vector<std::string>& names) {
  std::string text =
      fmt::format("ckw_status {0}_launch_{1}({0}_context* context", contents.name, kernel.entry);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    text += fmt::format(",\n    {} {}",
                        is_scalar(parameter) ? c_type(parameter.spec.dtype) : contents.name + "_tensor",
                        names[i]);
  }
  return text + ")";
}

void declare(const Contents& contents, const Kernel& kernel, std::string& out) {
  constexpr std::array kinds{"input", "output", "input and output"};
  DistinctNames distinct;
  distinct.take("context");
  distinct.take(contents.name + "_tensor");
  std::vector<std::string> names;
  out += '\n';
  for (const Parameter& parameter : kernel.parameters) {
    const std::string& name = names.emplace_back(distinct.take(c_identifier(parameter.name, "p")));
    const DType dtype = parameter.spec.dtype;
    if (!is_scalar(parameter)) {
      line(out, "// {}: {}{} {}", name, kinds.at(static_cast<std::size_t>(parameter.kind)),
           is_image(parameter.spec, kernel.target) ? " image" : "", c_label(to_string(parameter.spec)));
    } else if (is_float(dtype) && !is_float(c_dtype(dtype))) {
      line(out, "// {}: the bits of an {}", name, to_string(dtype));
    }
  }
  line(out, "{};", signature(contents, kernel, names));
}

void define(const Contents& contents, std::size_t number, std::string& out) {
  const Kernel& kernel = contents.kernels[number];
  std::vector<std::string> names(kernel.parameters.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = fmt::format("p{}", i);
  line(out, "\n{} {{", signature(contents, kernel, names));
  line(out, "  CKW_TRY(ckw_enter(context));");
  line(out, "  ckw_value v[{}];", names.size() + 1);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    if (is_scalar(parameter)) {
      line(out, "  v[{}] = (ckw_value){};", i, c_scalar(parameter.spec.dtype, names[i]));
    } else {
      line(out, "  CKW_TRY(ckw_take(&context->state, &ckw_kernel_{0}, {1}, {2}, &v[{1}]));", number, i,
           names[i]);
    }
  }
  line(out, "  return ckw_launch_{}(&context->state, v);\n}}", number);
}

}  // namespace

std::string c_scalar(DType dtype, std::string_view value) {
  if (dtype == boolean) return fmt::format("{{.scalar = {0} != 0, .as.u8 = {0} != 0}}", value);
  const std::string bits = fmt::format(".as.{} = ({}){}", to_string(c_dtype(dtype)), c_type(dtype), value);
  if (is_float(dtype)) return fmt::format("{{{}}}", bits);
  return fmt::format("{{.scalar = {}({}), {}}}", dtype == u64 ? "ckw_saturate" : "(int64_t)", value, bits);
}

std::string c_kernels(const Contents& contents) {
  std::string out;
  std::string table;
  for (std::size_t number = 0; number < contents.kernels.size(); ++number) {
    out += KernelText(contents, number).write();
    line(table, "    &ckw_kernel_{},", number);
  }
  line(out, "static const ckw_kernel* const ckw_kernels[] = {{\n{}    NULL}};", table);
  return out;
}

Interface c_kernel_interface(const Contents& contents, const Blanks& blanks) {
  Interface interface{.header = filled("kernels.h.in", blanks), .source = filled("kernels.c.in", blanks)};
  for (std::size_t number = 0; number < contents.kernels.size(); ++number) {
    declare(contents, contents.kernels[number], interface.header);
    define(contents, number, interface.source);
  }
  return interface;
}

}  // namespace ckw::offline
