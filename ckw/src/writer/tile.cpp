#include "ckw/tile.h"

#include "ir/host_value.h"
#include "writer/call.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;

tir::Type type_of(const Tile& tile, Where where) {
  return Call("tile", tile.handle(), where).type(tile.handle().id);
}

Tile operand_of(const Span& span, int slot) {
  const Call call("span", span.handle(), Where::current());
  return call.tile(call.program()[span.handle().id].operands[slot]);
}

const TensorSpec& spec_of(const Tensor& tensor) {
  const Call call("tensor", tensor.handle(), Where::current());
  return call.program().declarations[tensor.handle().id].parameter.spec;
}

Tile component(Call& call, const tir::Component& which) {
  const int block = call.use_tensor(call.handle(which.tensor));
  return call.tile(call.add({.kind = Kind::component, .attribute = which, .block = block}));
}

/// Checks that a value can be written to a variable from here.
void check_writable(const Call& call, Id variable, Id value) {
  if (call.type(variable).scope == Scope::thread) return;
  if (call.type(value).scope == Scope::thread) {
    call.fail(
        "the value {} differs between threads, but '{}' is the whole group's. Declare it with "
        "local(initial).",
        call.describe(value), call.program()[variable].name);
  }
  call.need_whole_group();
}

}  // namespace

DType Tile::dtype(Where where) const { return type_of(*this, where).dtype; }
int Tile::rank(Where where) const { return type_of(*this, where).rank; }
Scope Tile::scope(Where where) const { return type_of(*this, where).scope; }

Shape Tile::shape(Where where) const {
  const tir::Type type = type_of(*this, where);
  return {type.shape.begin(), type.shape.begin() + type.rank};
}

std::optional<std::int64_t> Tile::as_constant(Where where) const {
  return tir::constant_value(Call("as_constant", handle_, where).program(), handle_.id);
}

Tile Tile::named(std::string_view name, Where where) const {
  const Call call("named", handle_, where);
  call.program()[call.use(handle_)].name = name;
  return *this;
}

Tile Span::origin() const { return operand_of(*this, 0); }
Tile Span::limit() const { return operand_of(*this, 1); }

int Span::size() const {
  return Call("span", handle_, Where::current()).program()[handle_.id].get<tir::SpanInfo>().size;
}

Span Span::named(std::string_view name, Where where) const {
  static_cast<void>(origin().named(name, where));
  return *this;
}

Operand::Operand(const Var& variable, Where site) : tile(variable.get(site)), where(site) {}
Operand::Operand(const Span& span, Where site) : tile(index(span, site)), where(site) {}

Tile Var::get(Where where) const {
  Call call("var", handle_, where);
  const Id variable = call.use(handle_);
  return call.tile(call.add({.kind = Kind::read, .type = call.type(variable), .operands = {variable}}));
}

void Var::set(const Operand& value) const {
  Call call("set", handle_, value.where);
  const Id variable = call.use(handle_);
  const Id source = call.stored_value(value, call.dtype(variable));
  check_writable(call, variable, source);
  call.add({.kind = Kind::assign,
            .type = call.broadcast_to(call.type(variable), source),
            .operands = {source, variable}});
}

void Var::set(const Operands& start, const Operand& value) const {
  Call call("set", handle_, value.where);
  const Id variable = call.use(handle_);
  const tir::Type whole = call.type(variable);
  if (whole.scope != Scope::thread) {
    call.fail("only a thread's variable can be written in part, and this is the group's {}. Use select.",
              call.describe(variable));
  }
  std::vector<Id> operands{call.stored_value(value, whole.dtype), variable};
  const tir::Type given = call.type(operands[0]);
  if (std::ssize(start) != whole.rank || given.rank > whole.rank) {
    call.fail("{} needs {} start positions and a value of at most that rank, but got {} and {}.",
              call.describe(variable), whole.rank, start.size(), call.describe(operands[0]));
  }
  tir::Type part{.dtype = whole.dtype, .scope = Scope::thread, .rank = whole.rank};
  std::copy_n(given.shape.begin(), given.rank, part.shape.begin() + whole.rank - given.rank);
  for (int axis = 0; axis < whole.rank; ++axis) {
    operands.push_back(call.position(start[axis], "start"));
    const std::int64_t first = tir::constant_value(call.program(), operands.back()).value_or(0);
    if (first < 0 || first + part.shape[axis] > whole.shape[axis]) {
      call.fail("{} from position {} of axis {} does not fit in {}.", call.describe(operands[0]), first, axis,
                call.describe(variable));
    }
  }
  part = call.broadcast_to(part, operands[0]);
  call.add({.kind = Kind::assign, .type = part, .operands = std::move(operands)});
}

void Var::operator+=(const Operand& value) const { set({Operand(*this, value.where) + value, value.where}); }
void Var::operator-=(const Operand& value) const { set({Operand(*this, value.where) - value, value.where}); }
void Var::operator*=(const Operand& value) const { set({Operand(*this, value.where) * value, value.where}); }
void Var::operator/=(const Operand& value) const { set({Operand(*this, value.where) / value, value.where}); }

TensorSpec Tensor::spec() const { return spec_of(*this); }
DType Tensor::dtype() const { return spec_of(*this).dtype; }
int Tensor::rank() const { return spec_of(*this).rank(); }

int Tensor::axis(AxisName name, Where where) const {
  return name.number(rank(), spec_of(*this).letters, where);
}

Tile Tensor::dim(AxisName name, Where where) const {
  Call call("dim", handle_, where);
  const int along = axis(name, where);
  return component(
      call, {.of = tir::Component::Of::dim_product, .tensor = handle_.id, .first = along, .last = along});
}

Tile Tensor::stride(AxisName name, Where where) const {
  Call call("stride", handle_, where);
  return component(call,
                   {.of = tir::Component::Of::stride, .tensor = handle_.id, .first = axis(name, where)});
}

Tile Tensor::offset(Where where) const {
  Call call("offset", handle_, where);
  return component(call, {.of = tir::Component::Of::offset, .tensor = handle_.id});
}

Tile Tensor::dim_product(AxisName first, AxisName last, Where where) const {
  Call call("dim_product", handle_, where);
  const int from = axis(first, where);
  const int to = axis(last, where);
  if (from > to) call.fail("the first axis, {}, comes after the last, {}.", from, to);
  return component(call,
                   {.of = tir::Component::Of::dim_product, .tensor = handle_.id, .first = from, .last = to});
}

}  // namespace ckw
