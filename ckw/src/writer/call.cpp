#include "writer/call.h"

#include <algorithm>
#include <utility>

#include "core/carriers.h"
#include "core/fail.h"
#include "ir/claims.h"
#include "ir/host_value.h"

namespace ckw::detail {
namespace {

constexpr std::size_t most_nested_blocks = 100;
constexpr std::size_t most_ops = std::size_t{1} << 18;

bool holds(DType wide, DType narrow) {
  if (is_128_bit(narrow)) return wide == narrow;
  return lowest(narrow).fits(wide) && highest(narrow).fits(wide);
}

bool converts_quietly(DType from, DType to) {
  if (from == to || from == boolean) return true;
  if (is_float(from) || is_float(to)) return is_float(to);
  if (from == idx || to == idx) return to != boolean;
  return holds(to, from);
}

bool is_elementwise(Kind kind) { return kind == Kind::map || kind == Kind::cast || kind == Kind::bit_cast; }

bool is_shared_tile(const tir::Type& type) { return type.scope == Scope::group && !type.single(); }

}  // namespace

DType literal_type(Number literal) {
  if (literal.type() == boolean) return boolean;
  if (literal.type() == f64) return f32;
  if (literal.fits(i32)) return i32;
  return literal.fits(i64) ? i64 : u64;
}

DType common_type(const Call& call, DType a, DType b) {
  if (a == b || b == boolean) return a;
  if (a == boolean) return b;
  if (is_float(a) || is_float(b)) return a == f64 || b == f64 ? f64 : f32;
  if (a == idx || b == idx) {
    const DType other = a == idx ? b : a;
    return holds(i32, other) ? idx : common_type(call, i64, other);
  }
  for (const DType wide : {a, b, i8, i16, i32, i64}) {
    if (holds(wide, a) && holds(wide, b)) return wide;
  }
  call.fail("no integer type holds both {} and {}. Cast one of them.", to_string(a), to_string(b));
}

Call::Call(std::string_view name, Recorder& recorder, Where where)
    : name_(name), recorder_(&recorder), where_(where) {
  check_usable();
}

Call::Call(std::string_view name, const Handle& handle, Where where)
    : name_(name), recorder_(handle.recorder.get()), where_(where) {
  check_usable();
}

Call::Call(std::string_view name, std::span<const Operand* const> operands)
    : name_(name), where_(operands.front()->where) {
  const auto tile = std::ranges::find_if(operands, [](const Operand* operand) { return !operand->literal; });
  if (tile == operands.end()) fail("no operand is a tile. Make one with writer.constant(type, value).");
  recorder_ = (*tile)->tile.handle().recorder.get();
  check_usable();
}

void Call::throw_error(const std::string& message) const {
  const bool is_symbol = name_.front() < 'a' || name_.front() > 'z';
  ckw::fail(where_, "{}{}: {}", is_symbol ? "operator" : "", name_, message);
}

void Call::check_usable() const {
  if (recorder_ == nullptr) fail("the tile is empty: it was never given a value, or was moved from.");
  if (recorder_->finished)
    fail("the writer has finished its kernel. Make a new KernelWriter for the next one.");
  if (recorder_->broken)
    fail("an error left one of this writer's blocks incomplete. Make a new KernelWriter.");
}

void Call::check_writer(const Handle& handle) const {
  if (!handle.recorder) fail("a tile is empty: it was never given a value, or was moved from.");
  if (handle.recorder.get() != recorder_) {
    fail("an operand belongs to another writer, that of kernel '{}'.", handle.recorder->program.name);
  }
}

Id Call::use(const Handle& handle) const {
  check_writer(handle);
  const tir::Op& op = program()[handle.id];
  if (std::ranges::find(recorder_->open, op.block) == recorder_->open.end()) {
    fail(
        "the {} from line {} was made in a block that has ended. To carry a value out of a block, "
        "declare a var before it and set that.",
        describe(handle.id), op.where.line());
  }
  return handle.id;
}

int Call::use_tensor(const Handle& handle) const {
  check_writer(handle);
  const tir::Declaration& tensor = program().declarations[handle.id];
  if (!tensor.indirect) return 0;
  const tir::Op& sample = program()[tensor.number];
  if (std::ranges::count(recorder_->open, sample.block) == 0) {
    fail("the sample of '{}' from line {} was taken in a block that has ended.", tensor.parameter.name,
         sample.where.line());
  }
  return sample.block;
}

Id Call::value(const Operand& operand) {
  if (operand.literal) return constant(literal_type(*operand.literal), *operand.literal);
  return use(operand.tile.handle());
}

Id Call::value(const Operand& operand, DType dtype) {
  if (!operand.literal) return cast(value(operand), dtype);
  return constant(dtype, dtype == boolean ? Number(operand.literal->real() != 0) : *operand.literal);
}

Id Call::position(const Operand& operand, std::string_view role) {
  if (operand.literal) return constant(idx, *operand.literal);
  const Id id = value(operand);
  if (!type(id).single() || !is_integer(dtype(id))) {
    fail("the {} must be an integer scalar, but is {}.", role, describe(id));
  }
  return cast(with_axes(id, {}), idx);
}

Id Call::stored_value(const Operand& operand, DType dtype) {
  if (operand.literal) return constant(dtype, *operand.literal);
  const Id id = value(operand);
  if (!converts_quietly(this->dtype(id), dtype)) {
    fail("the value is {}, which does not fit {}. Use cast(value, {}).", describe(id), to_string(dtype),
         to_string(dtype));
  }
  return cast(id, dtype);
}

int Call::axis(int axis, int rank) const {
  if (axis < -rank || axis >= rank) fail("there is no axis {}: the rank is {}.", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

tir::Type Call::shaped(DType dtype, const Operands& shape) {
  if (shape.size() > max_tile_rank) fail("a tile has at most {} axes, not {}.", max_tile_rank, shape.size());
  tir::Type result{.dtype = dtype, .scope = program().options.scope};
  for (const Operand& entry : shape) {
    const Id id = value(entry);
    if (program()[id].kind == Kind::index) {
      result.shape[result.rank] = type(id).shape[0];
      result.bounds[result.rank] = type(id).bounds[0];
      if (type(id).scope == Scope::thread) result.scope = Scope::thread;
    } else {
      const std::optional<std::int64_t> size = tir::constant_value(program(), id);
      if (!size) fail("axis {} of the shape must be a constant or a span.", result.rank);
      if (*size < 1 || *size > max_tile_elements) {
        fail("a tile's size must be from 1 to {}, not {}.", max_tile_elements, *size);
      }
      result.shape[result.rank] = static_cast<int>(*size);
    }
    ++result.rank;
  }
  return result;
}

void Call::check_size(const tir::Type& type) const {
  std::int64_t elements = 1;
  for (int axis = 0; axis < type.rank; ++axis) {
    elements *= type.shape[axis];
    if (elements < 1 || elements > max_tile_elements) {
      fail("a tile has from 1 to {} elements, so it cannot be {}.", max_tile_elements, tir::to_string(type));
    }
  }
}

void Call::need_whole_group() const {
  if (recorder_->divergence > 0) {
    fail(
        "this needs every thread of the group, but is under a condition that differs between threads. "
        "Move it out, or use select.");
  }
  if (recorder_->partly_returned) {
    fail(
        "this needs every thread of the group, but some may have returned, by return_ or by lying past the "
        "end of a grid of threads. Use a grid of groups and thread_id.");
  }
  ++recorder_->collectives;
}

void Call::require(Id condition, std::string_view claim) const {
  const std::optional<HostExpr> holds = tir::host_value(program(), condition);
  if (!holds) fail("the host must be able to check it: compare components, integer scalars and literals.");
  if (holds->as_constant() == 0) fail("it must hold that {}, but it does not.", claim);
  if (holds->as_constant() || std::ranges::count(program().requirements, *holds, &Assumption::holds) > 0)
    return;
  program().requirements.push_back({.text = std::string(claim), .holds = *holds});
  program().required.push_back(condition);
  tir::refine_declarations(program(), condition);
}

void Call::settle_scope(tir::Op& op) const {
  Id shared_tile = none;
  bool per_thread = op.type.scope == Scope::thread;
  for (const Id operand : op.operands) {
    if (operand == none) continue;
    if (is_shared_tile(type(operand))) shared_tile = operand;
    per_thread = per_thread || type(operand).scope == Scope::thread;
  }
  const bool crosses_scopes = op.kind == Kind::local || op.kind == Kind::assemble;
  if (per_thread && !crosses_scopes) {
    if (shared_tile != none) {
      fail(
          "the group tile {} meets a value that differs between threads. Use local(tile) or "
          "assemble(piece, distribution).",
          describe(shared_tile));
    }
    op.type.scope = Scope::thread;
  }
  if (shared_tile != none || is_shared_tile(op.type)) need_whole_group();
}

Id Call::add(tir::Op op) {
  check_size(op.type);
  if (program().ops.size() >= most_ops) {
    fail("a kernel has at most {} operations. A C++ loop repeats its body in the source: use loop or for_.",
         most_ops);
  }
  const auto id = static_cast<Id>(program().ops.size());
  op.where = where_;
  if (!tir::is_floating(op.kind)) {
    if (recorder_->in_combiner && (!is_elementwise(op.kind) || op.type.rank != 0)) {
      fail("a combiner can use only elementwise operations on scalars.");
    }
    settle_scope(op);
    op.block = recorder_->open.back();
    program().blocks[op.block].ops.push_back(id);
  }
  program().ops.push_back(std::move(op));
  return id;
}

Id Call::constant(DType dtype, Number value) {
  if (!value.fits(dtype)) {
    fail("the literal {} does not fit {}. Cast the tile to a type that holds it.", to_string(value),
         to_string(dtype));
  }
  const DType held = dtype == i128 && !value.fits(i64) ? u64 : dtype;
  return add({.kind = Kind::constant,
              .type = {.dtype = dtype},
              .attribute = Number::from_bits(held, value.to_bits(held))});
}

Id Call::cast(Id value, DType dtype, CastOptions options) {
  tir::Type result = type(value);
  if (result.dtype == dtype) return value;
  result.dtype = dtype;
  return add({.kind = Kind::cast, .type = result, .operands = {value}, .attribute = options});
}

Id Call::map(Opcode opcode, std::vector<Id> operands) {
  const tir::Type result =
      broadcast(op_info(opcode).gives_boolean ? boolean : dtype(operands.back()), operands);
  return add({.kind = Kind::map, .type = result, .operands = std::move(operands), .attribute = opcode});
}

Id Call::lesser_bound(Id a, Id b) {
  const auto within = [&](Id inner, Id outer) {
    const tir::Op& op = program()[inner];
    return op.kind == Kind::map && op.get<Opcode>() == Opcode::min &&
           std::ranges::find(op.operands, outer) != op.operands.end();
  };
  if (b == none || a == b || (a != none && within(a, b))) return a;
  if (a == none || within(b, a)) return b;
  return map(Opcode::min, {a, b});
}

void Call::include(tir::Type& result, Id tile) {
  const tir::Type part = type(tile);
  for (int axis = 0; axis < part.rank; ++axis) {
    const int to = axis + result.rank - part.rank;
    Id bound = part.bounds[axis];
    // A unit axis has a count of 0 or 1, which holds for all that it is broadcast to.
    if (bound != none && part.shape[axis] != result.shape[to]) {
      bound = map(Opcode::mul, {bound, constant(idx, result.shape[to])});
    }
    result.bounds[to] = lesser_bound(result.bounds[to], bound);
  }
}

tir::Type Call::broadcast(DType dtype, std::span<const Id> tiles) {
  tir::Type result{.dtype = dtype};
  for (const Id tile : tiles) {
    if (tile != none) result.rank = std::max(result.rank, type(tile).rank);
  }
  tir::PerAxis<Id> sized_by{};
  for (const Id tile : tiles) {
    if (tile == none) continue;
    const tir::Type part = type(tile);
    for (int axis = 0; axis < part.rank; ++axis) {
      const int to = axis + result.rank - part.rank;
      if (part.shape[axis] == 1) continue;
      if (result.shape[to] != 1 && result.shape[to] != part.shape[axis]) {
        fail("{} and {} do not broadcast: axes match from the last, and must be equal or 1.",
             describe(sized_by[to]), describe(tile));
      }
      result.shape[to] = part.shape[axis];
      sized_by[to] = tile;
    }
  }
  for (const Id tile : tiles) {
    if (tile != none) include(result, tile);
  }
  return result;
}

tir::Type Call::broadcast_to(tir::Type target, Id value) {
  const tir::Type part = type(value);
  bool fits = part.rank <= target.rank;
  for (int axis = 0; fits && axis < part.rank; ++axis) {
    fits = part.shape[axis] == 1 || part.shape[axis] == target.shape[axis + target.rank - part.rank];
  }
  if (!fits) fail("{} does not broadcast to {}.", describe(value), tir::to_string(target));
  include(target, value);
  return target;
}

Id Call::with_axes(Id value, std::span<const int> order) {
  if (order.size() > max_tile_rank) fail("a tile has at most {} axes, not {}.", max_tile_rank, order.size());
  tir::Type source = type(value);
  tir::Type result{.dtype = source.dtype, .scope = source.scope, .rank = static_cast<int>(order.size())};
  tir::PerAxis<int> axes{-1, -1, -1, -1};
  bool same = result.rank == source.rank;
  for (int axis = 0; axis < result.rank; ++axis) {
    axes[axis] = order[axis];
    same = same && order[axis] == axis;
    if (order[axis] < 0) continue;
    result.shape[axis] = source.shape[order[axis]];
    result.bounds[axis] = std::exchange(source.bounds[order[axis]], none);
  }
  if (same) return value;
  if (source.bounded()) {
    // A dropped axis can no longer say that its element is missing.
    tir::Type padded = type(value);
    for (int axis = 0; axis < source.rank; ++axis) {
      if (source.bounds[axis] != none) padded.bounds[axis] = none;
    }
    value = add({.kind = Kind::pad, .type = padded, .operands = {value, constant(source.dtype, 0)}});
  }
  return add({.kind = Kind::axes, .type = result, .operands = {value}, .attribute = axes});
}

int Call::new_block(Id owner) const {
  const auto block = static_cast<int>(program().blocks.size());
  program().blocks.push_back({.owner = owner});
  program()[owner].blocks.push_back(block);
  return block;
}

Id Call::add_parameter(int block, tir::Type type, std::string_view name) {
  const auto id = static_cast<Id>(program().ops.size());
  program().ops.push_back(
      {.kind = Kind::parameter, .type = type, .block = block, .name = std::string(name), .where = where_});
  program().blocks[block].parameters.push_back(id);
  return id;
}

void Call::record_in(int block, bool diverges, const std::function<void()>& body) const {
  recorder_->open.push_back(block);
  recorder_->divergence += static_cast<int>(diverges);
  try {
    if (recorder_->open.size() > most_nested_blocks) fail("blocks nest at most {} deep.", most_nested_blocks);
    if (!body) fail("the body is an empty function.");
    body();
  } catch (...) {
    recorder_->broken = true;
    throw;
  }
  check_usable();
  recorder_->divergence -= static_cast<int>(diverges);
  recorder_->open.pop_back();
}

}  // namespace ckw::detail
