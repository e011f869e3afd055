// The builder's storage, and the choice of instructions for each access to it.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "ir/builder.h"
#include "ir/fold.h"
#include "ir/graph.h"
#include "ir/linear.h"

namespace ckw::kir {
namespace {

constexpr int absent = -1;

int add_storage(Graph& g, std::string_view name, DType dtype, Storage storage) {
  const auto id = static_cast<int>(g.module.storage.size());
  storage.name = g.module.keep(name);
  storage.value_type = dtype;
  storage.dtype = dtype == boolean && !storage.is_variable ? u8 : dtype;
  if (storage.root < 0) storage.root = id;
  g.module.storage.push_back(storage);
  return id;
}

void declare(Graph& g, int storage, Ids operands) {
  const int statement = g.append({.kind = Kind::declare, .ref = storage}, operands);
  g.module.storage[storage].declaration = statement;
}

/// In bytes, of the element at the scalar `index`.
std::int64_t alignment_at(const Graph& g, const Storage& storage, int index) {
  const Facts element = result_facts(Opcode::add, idx, storage.offset, g[index].facts);
  const std::int64_t elements =
      std::gcd(std::gcd(element.modulus, std::int64_t{1024}), element.remainder % 1024);
  return std::gcd(elements * size_of(storage.dtype), g.module.storage[storage.root].alignment);
}

/// Whether each lane is one past the lane before.
bool is_run(const Graph& g, int index) {
  if (g[index].kind != Kind::pack) return fold::constant_stride(g, index) == 1;
  if (g[index].dtype != idx) return false;
  for (int lane = 1; lane < g[index].lanes; ++lane) {
    if (!linear::difference(g, g.operand(index, lane), g.operand(index, 0)).within(lane, lane)) return false;
  }
  return true;
}

int width_of_access(Graph& g, int buffer, int index) {
  if (!is_run(g, index)) {
    const int half = g[index].lanes / 2;
    if (g[index].kind != Kind::pack || half < 2) return 1;
    const int low = width_of_access(g, buffer, fold::extract(g, index, 0, half));
    return low == 1 ? 1 : std::min(low, width_of_access(g, buffer, fold::extract(g, index, half, half)));
  }
  const Storage& storage = g.module.storage[buffer];
  if (g.module.target.cpu && !g.is_cuda()) return g[index].lanes;
  // A GPU keeps a thread's array in registers only if each element is named alone.
  if (storage.space == Space::local) return 1;
  std::int64_t bytes = g.module.target.vector_bytes;
  if (g.is_cuda()) bytes = std::min(bytes, alignment_at(g, storage, g.operand(index, 0)));
  return static_cast<int>(std::clamp<std::int64_t>(bytes / size_of(storage.dtype), 1, g[index].lanes));
}

/// One instruction's worth, from the scalar `index` on.
Node access_node(Graph& g, Kind kind, int buffer, int index, int lanes) {
  const Storage& storage = g.module.storage[buffer];
  Node node = make_node(kind, {storage.dtype, lanes});
  node.ref = buffer;
  node.hash = static_cast<std::uint64_t>(buffer);
  // A CPU gains nothing from a promise about the caller's memory.
  const bool wanted = lanes > 1 && (!g.module.target.cpu || storage.space != Space::global || g.is_cuda());
  node.aligned = wanted && alignment_at(g, storage, index) >= std::int64_t{lanes} * size_of(storage.dtype);
  if (node.aligned) g.module.storage[storage.root].alignment_used = true;
  return node;
}

/// For a mask that is true of the first lanes and no others, how many those are; else `absent`.
int leading_lanes(Graph& g, int mask) {
  if (g[mask].kind != Kind::op || g[mask].weight == 0 || g[mask].operand_count != 2) return absent;
  int a = g.operand(mask, 0);
  int b = g.operand(mask, 1);
  if (g[mask].is(Opcode::lt) && fold::constant_stride(g, a) == 1 && fold::constant_stride(g, b) == 0) {
    return fold::op(g, Opcode::sub, {g.operand(b, 0), g.operand(a, 0)});
  }
  if (!g[mask].is(Opcode::bit_and)) return absent;
  if (g[a].kind == Kind::splat) std::swap(a, b);
  const int count = leading_lanes(g, a);
  if (count == absent) return absent;
  if (g[b].kind == Kind::splat)
    return fold::op(g, Opcode::select, {g.operand(b, 0), count, g.constant(idx, 0)});
  const int other = leading_lanes(g, b);
  return other == absent ? absent : fold::op(g, Opcode::min, {count, other});
}

bool is_uniform(const Graph& g, int value) { return g[value].lanes == 1 || g[value].kind == Kind::splat; }

/// One load or store, in the type that the buffer is declared with. `value` is a load's fill.
struct Access {
  Buffer buffer;
  Expr index;
  Expr mask;
  Expr value;

  [[nodiscard]] Access part(int first, int count) const {
    Builder& b = *index.builder;
    const Expr part_index = b.extract(index, first, count);
    const Expr part_mask = b.extract(mask, first, count);
    return {buffer, part_index, part_mask, b.extract(value, first, count)};
  }
  [[nodiscard]] Access unmasked() const {
    return {buffer, index, index.builder->constant(boolean, true), value};
  }
};

Expr load_parts(Graph& g, const Access& access, int width);

Variable unset_variable(Graph& g, std::string_view name, Type type) {
  // CUDA has no vector arithmetic, so there a vector variable is an array.
  const int id =
      add_storage(g, name, type.dtype, {.is_variable = type.lanes == 1 || !g.is_cuda(), .size = type.lanes});
  declare(g, id, {});
  return {id};
}

/// Loads as many lanes as one instruction can.
Expr load_whole(Graph& g, const Access& access) {
  Builder& b = *access.index.builder;
  const int lanes = access.index.lanes();
  if (access.mask.is(0)) return b.splat(access.value, lanes);
  const int first = fold::extract(g, access.index.id, 0);
  Node node = access_node(g, Kind::load, access.buffer.id, first, lanes);
  if (access.mask.is(1)) return {&b, g.append(node, {first})};
  if (is_uniform(g, access.mask.id)) {
    node.guard = Guard::mask;
    return {&b, g.append(node, {first, fold::extract(g, access.mask.id, 0),
                                fold::materialize(g, access.value.id)})};
  }
  const int count = is_uniform(g, access.value.id) ? leading_lanes(g, access.mask.id) : absent;
  if (count != absent && g.integer(count)) return load_parts(g, access, lanes / 2);
  if (count != absent) {
    node.guard = Guard::count;
    return {&b, g.append(node, {first, count, fold::extract(g, access.value.id, 0)})};
  }
  const Expr all{&b, fold::all_lanes(g, access.mask.id)};
  if (all.is(0)) return load_parts(g, access, 1);
  const std::string name = std::string(g.module.text(g.module.storage[access.buffer.id].name)) + "_lanes";
  const Variable result = unset_variable(g, name, node.type());
  b.if_(
      all, [&] { b.assign(result, load_whole(g, access.unmasked())); },
      [&] { b.assign(result, load_parts(g, access, 1)); });
  return b.read(result);
}

Expr load_parts(Graph& g, const Access& access, int width) {
  std::array<Expr, max_lanes> parts;
  const int count = access.index.lanes() / width;
  for (int i = 0; i < count; ++i) parts[i] = load_whole(g, access.part(i * width, width));
  return access.index.builder->pack(std::span(parts).first(count));
}

void store_parts(Graph& g, const Access& access, int width);

void store_whole(Graph& g, const Access& access) {
  const int lanes = access.index.lanes();
  const int first = fold::extract(g, access.index.id, 0);
  Node node = access_node(g, Kind::store, access.buffer.id, first, lanes);
  if (access.mask.is(1)) {
    g.append(node, {fold::materialize(g, access.value.id), first});
    return;
  }
  const int count = leading_lanes(g, access.mask.id);
  if (count == absent) {
    access.index.builder->if_(
        access.mask, [&] { store_whole(g, access.unmasked()); }, [&] { store_parts(g, access, 1); });
  } else if (g.integer(count)) {
    store_parts(g, access, lanes / 2);
  } else {
    node.guard = Guard::count;
    g.append(node, {fold::materialize(g, access.value.id), first, count});
  }
}

void store_parts(Graph& g, const Access& access, int width) {
  if (is_uniform(g, access.mask.id) && !access.mask.is(1)) {
    access.index.builder->if_(access.mask, [&] { store_parts(g, access.unmasked(), width); });
    return;
  }
  if (access.index.lanes() == width) {
    store_whole(g, access);
    return;
  }
  for (int first = 0; first < access.index.lanes(); first += width)
    store_parts(g, access.part(first, width), width);
}

}  // namespace

Buffer Builder::buffer_parameter(int tag, std::string_view name, DType dtype, const BufferOptions& options) {
  return {add_storage(*graph_, name, dtype,
                      {.space = Space::global,
                       .alignment = options.alignment,
                       .tag = tag,
                       .writable = options.writable,
                       .restricted = options.restricted,
                       .image = options.image})};
}

Expr Builder::tensor_map_parameter(int tag, std::string_view name) {
  const int storage =
      add_storage(*graph_, name, u8, {.space = Space::global, .tag = tag, .is_tensor_map = true});
  return {this, graph_->add({.kind = Kind::address, .ref = storage}, {})};
}

Variable Builder::variable(std::string_view name, Expr initial) {
  if (initial.lanes() > 1 && graph_->is_cuda()) {
    const Variable array = unset_variable(*graph_, name, initial.type());
    assign(array, initial);
    return array;
  }
  const int id = add_storage(*graph_, name, initial.dtype(), {.is_variable = true, .size = initial.lanes()});
  declare(*graph_, id, {initial.id});
  return {id};
}

Expr Builder::read(Variable variable) {
  Storage& storage = graph_->module.storage[variable.id];
  const auto lanes = static_cast<int>(storage.size);
  if (!storage.is_variable) return load({variable.id}, ramp(index(0), index(1), lanes));
  storage.touched = true;
  Node node = make_node(Kind::load, {storage.dtype, lanes});
  node.ref = variable.id;
  node.hash = static_cast<std::uint64_t>(variable.id);
  return {this, graph_->append(node)};
}

void Builder::assign(Variable variable, Expr value) {
  Storage& storage = graph_->module.storage[variable.id];
  const auto lanes = static_cast<int>(storage.size);
  if (!storage.is_variable) {
    store({variable.id}, ramp(index(0), index(1), lanes), value);
    return;
  }
  ensure(value.dtype() == storage.dtype, "a variable is assigned another type");
  // Nothing can have seen the first value, so the declaration moves here.
  if (!storage.touched && !storage.escapes &&
      (*graph_)[storage.declaration].block == graph_->current_block()) {
    declare(*graph_, variable.id, {splat(value, lanes).id});
    return;
  }
  storage.touched = true;
  Node node = make_node(Kind::store, {storage.dtype, lanes});
  node.ref = variable.id;
  graph_->append(node, {splat(value, lanes).id});
}

Buffer Builder::local_array(std::string_view name, DType dtype, std::int64_t size, bool zeroed) {
  const int id = add_storage(*graph_, name, dtype, {.size = size, .alignment = 64, .zeroed = zeroed});
  declare(*graph_, id, {});
  return {id};
}

Buffer Builder::shared_array(std::string_view name, DType dtype, std::int64_t size, int alignment) {
  return {
      add_storage(*graph_, name, dtype,
                  {.space = Space::shared, .size = size, .alignment = std::max(alignment, size_of(dtype))})};
}

void Builder::grow(Buffer shared, std::int64_t size) {
  Storage& storage = graph_->module.storage[shared.id];
  storage.size = std::max(storage.size, size);
}

Buffer Builder::table(std::string_view name, DType dtype, std::span<const Number> values) {
  Module& module = graph_->module;
  const int id = add_storage(*graph_, name, dtype,
                             {.space = Space::table,
                              .size = std::ssize(values),
                              .alignment = size_of(dtype),
                              .start = std::ssize(module.table_values),
                              .writable = false});
  Storage& storage = module.storage[id];
  for (const Number value : values) {
    const std::uint64_t bits = value.to_bits(dtype);
    module.table_values.push_back(wrap_to(dtype, static_cast<std::int64_t>(bits)));
    // Infinities and NaNs have no spelling that is a constant expression everywhere.
    if ((dtype == f32 || dtype == f64) && !std::isfinite(Number::from_bits(dtype, bits).real())) {
      storage.dtype = integer_type(size_of(dtype), false);
    }
  }
  return {id};
}

Buffer Builder::pointer(std::string_view name, Buffer base, Expr offset) {
  if (offset.is(0)) return base;
  Storage storage = graph_->module.storage[base.id];
  const DType declared = storage.dtype;
  storage.base = base.id;
  storage.offset = result_facts(Opcode::add, idx, storage.offset, offset.facts());
  const int id = add_storage(*graph_, name, storage.value_type, storage);
  graph_->module.storage[id].dtype = declared;
  declare(*graph_, id, {offset.id});
  return {id};
}

Buffer Builder::word_pointer(std::string_view name, Buffer base, Expr offset) {
  Storage storage = graph_->module.storage[base.id];
  const std::int64_t alignment = alignment_at(*graph_, storage, offset.id);
  ensure(alignment >= size_of(u32), "a pointer to words is not aligned");
  storage.base = base.id;
  storage.offset = {.modulus = alignment / size_of(u32)};
  const int id = add_storage(*graph_, name, u32, storage);
  graph_->module.storage[storage.root].alignment_used = true;
  declare(*graph_, id, {offset.id});
  return {id};
}

int Builder::access_width(Buffer buffer, Expr index) const {
  return width_of_access(*graph_, buffer.id, index.id);
}

Expr Builder::load(Buffer buffer, Expr index, Expr mask, Expr fill) {
  Graph& g = *graph_;
  const DType declared = g.module.storage[buffer.id].dtype;
  const DType wanted = g.module.storage[buffer.id].value_type;
  if (!mask) mask = constant(boolean, true);
  ensure(!fill || fill.dtype() == wanted, "a load's fill has another type");
  fill = fill ? bit_cast(fill, declared) : Expr{this, g.constant(declared, 0)};
  const int lanes = std::max({index.lanes(), mask.lanes(), fill.lanes()});

  Expr loaded;
  if (!is_uniform(g, index.id)) {
    loaded = load_parts(g, {buffer, index, mask, fill}, access_width(buffer, index));
  } else if (is_uniform(g, mask.id) && is_uniform(g, fill.id)) {
    loaded = splat(load_whole(g, Access{buffer, index, mask, fill}.part(0, 1)), lanes);
  } else {
    const Expr any = ~Expr{this, fold::all_lanes(g, (~mask).id)};
    loaded =
        select(mask, load_whole(g, {buffer, extract(index, 0), any, {this, g.constant(declared, 0)}}), fill);
  }
  return bit_cast(loaded, wanted);
}

void Builder::store(Buffer buffer, Expr index, Expr value, Expr mask) {
  const Storage& storage = graph_->module.storage[buffer.id];
  ensure(storage.writable, "a store to memory that is read-only");
  ensure(value.dtype() == storage.value_type, "a store of another type than the buffer's");
  if (!mask) mask = constant(boolean, true);
  const int lanes = std::max({index.lanes(), mask.lanes(), value.lanes()});
  index = splat(index, lanes);
  store_parts(*graph_, {buffer, index, mask, splat(bit_cast(value, storage.dtype), lanes)},
              access_width(buffer, index));
}

Expr Builder::atomic(Atomic kind, Buffer buffer, Expr index, Expr value, Expr expected) {
  const DType dtype = graph_->module.storage[buffer.id].dtype;
  ensure(value.type() == Type{dtype, 1} && size_of(dtype) >= 4 && dtype != idx,
         "an atomic takes a scalar of the buffer's type, of 32 or 64 bits");
  // Exchanges only move bits, and CUDA's 64-bit atomics are unsigned unless they compare.
  const bool moves_bits = kind == Atomic::exchange || kind == Atomic::compare_exchange;
  const bool orders = kind == Atomic::min || kind == Atomic::max;
  const bool as_unsigned = is_float(dtype) ? moves_bits : dtype == i64 && graph_->is_cuda() && !orders;
  Node node = make_node(Kind::atomic, {as_unsigned ? integer_type(size_of(dtype), false) : dtype});
  node.ref = buffer.id;
  node.value = static_cast<std::int64_t>(kind);
  const int operand = bit_cast(value, node.dtype).id;
  const int old = kind == Atomic::compare_exchange
                      ? graph_->append(node, {index.id, bit_cast(expected, node.dtype).id, operand})
                      : graph_->append(node, {index.id, operand});
  return bit_cast({this, old}, dtype);
}

void Builder::prefetch(Buffer buffer, Expr index) {
  if (!target().cpu || graph_->is_cuda() || graph_->module.storage[buffer.id].space != Space::global ||
      graph_->module.storage[buffer.id].image)
    return;
  graph_->append({.kind = Kind::prefetch, .ref = buffer.id}, {extract(index, 0).id});
}

Expr Builder::address(Buffer buffer, Expr index) {
  Module& module = graph_->module;
  module.storage[module.storage[buffer.id].root].escapes = true;
  return {this, graph_->intern({.kind = Kind::address, .ref = buffer.id}, {extract(index, 0).id})};
}

bool Builder::relied_on_alignment(Buffer parameter) const {
  return graph_->module.storage[parameter.id].alignment_used;
}

}  // namespace ckw::kir
