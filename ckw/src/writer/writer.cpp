// The writer's life cycle, its declarations, and tiles made from nothing.
#include "ckw/writer.h"

#include <algorithm>

#include "core/carriers.h"
#include "core/fail.h"
#include "core/images.h"
#include "core/spec_checks.h"
#include "lower/lower.h"
#include "writer/call.h"
#include "writer/legalize.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;

int declare(const Call& call, Parameter parameter, bool shared, Where where) {
  std::vector<tir::Declaration>& declarations = call.program().declarations;
  const auto passed = std::ranges::count_if(
      declarations, [](const tir::Declaration& d) { return !d.shared() && !d.is_sample(); });
  declarations.push_back({.parameter = std::move(parameter),
                          .position = shared ? -1 : static_cast<int>(passed),
                          .where = where});
  return static_cast<int>(declarations.size()) - 1;
}

Tensor declare_image(const Call& call, Parameter parameter, Where where) {
  check_image_spec(parameter.spec, parameter.name, where);
  if (parameter.kind == Parameter::Kind::inout) {
    call.fail("'{}' is an image, which OpenCL 1.2 lets a kernel read or write, but not both.",
              parameter.name);
  }
  const std::string claim = fmt::format("the last dim of the image {} is a multiple of 4", parameter.name);
  parameter.spec.offset = 0;
  Tensor image(call.handle(declare(call, std::move(parameter), false, where)));
  call.require((image.dim(-1) % texel_elements == 0).handle().id, claim);
  return image;
}

Tensor declare_tensor(const Call& call, Parameter parameter, bool shared, Where where) {
  parameter.spec = checked_spec(std::move(parameter.spec), parameter.name, where);
  if (parameter.spec.storage == TensorStorage::image) return declare_image(call, std::move(parameter), where);
  return Tensor(call.handle(declare(call, std::move(parameter), shared, where)));
}

Batch declare_batch(const Call& call, std::string_view name, Parameter::Kind kind, TensorSpec spec,
                    Where where) {
  spec = checked_spec(std::move(spec), name, where);
  if (spec.storage == TensorStorage::image)
    call.fail("'{}' is a batch, whose samples cannot be images.", name);
  if (spec.offset.value == 0) spec.offset = dynamic(spec.alignment);
  Parameter batch{.name = std::string(name), .kind = kind, .spec = std::move(spec), .batch = true};
  return Batch(call.handle(declare(call, std::move(batch), false, where)));
}

Operands as_operands(const Shape& shape, Where where) {
  Operands sizes;
  for (const int size : shape) sizes.emplace_back(size, where);
  return sizes;
}

Var make_var(Call& call, std::string_view name, const tir::Type& type, Id initial) {
  return Var(call.handle(
      call.add({.kind = Kind::var, .type = type, .operands = {initial}, .name = std::string(name)})));
}

}  // namespace

KernelWriter::KernelWriter(std::string_view name, const Target& target, WriterOptions options, Where where) {
  if (target.name.empty())
    fail(where, "KernelWriter: the target is empty. Use Target::named or Device::target.");
  if (options.threads < 0) fail(where, "KernelWriter: a group cannot have {} threads.", options.threads);
  if (options.threads > target.max_threads) {
    fail(ErrorKind::does_not_fit, where, "KernelWriter: {} threads are past max_threads of {}, which is {}.",
         options.threads, target.name, target.max_threads);
  }
  recorder_ = std::make_shared<detail::Recorder>(
      tir::Program{.name = std::string(name), .target = target, .options = options, .where = where});
  recorder_->program.ops.reserve(32);
}

detail::Recorder& KernelWriter::recorder(Where where) const {
  if (!recorder_) fail(where, "this KernelWriter was moved from.");
  return *recorder_;
}

const Target& KernelWriter::target() const { return recorder(Where::current()).program.target; }

Tensor KernelWriter::input(std::string_view name, const TensorSpec& spec, Where where) {
  return declare_tensor(Call("input", recorder(where), where),
                        {.name = std::string(name), .kind = Parameter::Kind::input, .spec = spec}, false,
                        where);
}

Tensor KernelWriter::output(std::string_view name, const TensorSpec& spec, Where where) {
  return declare_tensor(Call("output", recorder(where), where),
                        {.name = std::string(name), .kind = Parameter::Kind::output, .spec = spec}, false,
                        where);
}

Tensor KernelWriter::inout(std::string_view name, const TensorSpec& spec, Where where) {
  return declare_tensor(Call("inout", recorder(where), where),
                        {.name = std::string(name), .kind = Parameter::Kind::inout, .spec = spec}, false,
                        where);
}

Batch KernelWriter::input_batch(std::string_view name, const TensorSpec& spec, Where where) {
  return declare_batch(Call("input_batch", recorder(where), where), name, Parameter::Kind::input, spec,
                       where);
}

Batch KernelWriter::output_batch(std::string_view name, const TensorSpec& spec, Where where) {
  return declare_batch(Call("output_batch", recorder(where), where), name, Parameter::Kind::output, spec,
                       where);
}

Batch KernelWriter::inout_batch(std::string_view name, const TensorSpec& spec, Where where) {
  return declare_batch(Call("inout_batch", recorder(where), where), name, Parameter::Kind::inout, spec,
                       where);
}

Tensor KernelWriter::shared(std::string_view name, DType type, const Shape& shape, Where where) {
  Call call("shared", recorder(where), where);
  if (!is_pointee_sized(type)) call.fail("a shared array cannot hold {}.", to_string(type));
  call.check_size(call.shaped(type, as_operands(shape, where)));
  return declare_tensor(call,
                        {.name = std::string(name),
                         .kind = Parameter::Kind::inout,
                         .spec = {.dtype = type, .dims = {shape.begin(), shape.end()}}},
                        true, where);
}

Tile KernelWriter::scalar(std::string_view name, DType type, Where where) {
  Call call("scalar", recorder(where), where);
  if (type == idx) call.fail("the size of idx is not fixed. Use i32 or i64, which mix with it.");
  if (carrier_type(type) != type)
    call.fail("a scalar argument cannot be {}. Pass another type and cast it.", to_string(type));
  const int declaration =
      declare(call, {.name = std::string(name), .kind = Parameter::Kind::scalar, .spec = {.dtype = type}},
              false, where);
  return call.tile(call.add({.kind = Kind::argument, .type = {.dtype = type}, .attribute = declaration}));
}

void KernelWriter::require(const Operand& condition, std::string_view claim) {
  Call call("require", recorder(condition.where), condition.where);
  call.require(call.value(condition, boolean), claim);
}

Tile KernelWriter::constant(DType type, Number value, Where where) {
  Call call("constant", recorder(where), where);
  return call.tile(call.constant(type, value));
}

Tile KernelWriter::constant(DType type, const Shape& shape, const std::vector<Number>& values, Where where) {
  Call call("constant", recorder(where), where);
  const tir::Type result = call.shaped(type, as_operands(shape, where));
  call.check_size(result);
  if (result.elements() != std::ssize(values)) {
    call.fail("{} needs {} values, not {}.", tir::to_string(result), result.elements(), values.size());
  }
  for (const Number& value : values) {
    if (!value.fits(type)) call.fail("{} does not fit {}.", to_string(value), to_string(type));
  }
  return call.tile(call.add({.kind = Kind::table, .type = result, .attribute = values}));
}

Tile KernelWriter::index(const Operand& value) {
  Call call("index", recorder(value.where), value.where);
  return call.tile(call.position(value, "value"));
}

Tile KernelWriter::full(DType type, const Operands& shape, const Operand& value) {
  Call call("full", recorder(value.where), value.where);
  const Id source = call.stored_value(value, type);
  const tir::Type result = call.broadcast_to(call.shaped(type, shape), source);
  return call.tile(call.add({.kind = Kind::broadcast, .type = result, .operands = {source}}));
}

Var KernelWriter::var(std::string_view name, DType type, const Operands& shape, const Operand& initial) {
  Call call("var", recorder(initial.where), initial.where);
  const Id source = call.stored_value(initial, type);
  tir::Type result = call.broadcast_to(call.shaped(type, shape), source);
  if (call.recorder().diverged()) result.scope = Scope::thread;
  return make_var(call, name, result, source);
}

Var KernelWriter::var(std::string_view name, const Operand& initial) {
  Call call("var", recorder(initial.where), initial.where);
  const Id source = call.value(initial);
  tir::Type result = call.type(source);
  if (call.recorder().diverged() || call.program().options.scope == Scope::thread)
    result.scope = Scope::thread;
  return make_var(call, name, result, source);
}

int KernelWriter::threads() {
  tir::Program& program = recorder(Where::current()).program;
  if (program.options.threads == 0) program.options.threads = lower::usual_threads(program.target);
  return program.options.threads;
}

Tile KernelWriter::thread_id(Where where) {
  Call call("thread_id", recorder(where), where);
  return call.tile(call.add({.kind = Kind::thread_id, .type = {.scope = Scope::thread}}));
}

Tile KernelWriter::group_id(Where where) {
  Call call("group_id", recorder(where), where);
  return call.tile(call.add({.kind = Kind::group_id}));
}

Kernel KernelWriter::finish(Where where) {
  const Call call("finish", recorder(where), where);
  if (call.recorder().open.size() > 1) call.fail("it was called inside a loop, a condition or a combiner.");
  // A refusal leaves the program half rewritten.
  try {
    detail::legalize(call.recorder());
  } catch (...) {
    call.recorder().broken = true;
    throw;
  }
  call.recorder().finished = true;
  return lower::generate(call.program());
}

}  // namespace ckw
