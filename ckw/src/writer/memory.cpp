// Records loads, stores and atomics.
#include <numeric>
#include <ranges>

#include "core/carriers.h"
#include "ir/host_value.h"
#include "writer/call.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;
using tir::none;

/// How the entries of a position make the tile's axes.
enum class Indexing : std::uint8_t { outer, broadcast };

Indexing indexing_of(const Position& position) {
  return position.broadcast ? Indexing::broadcast : Indexing::outer;
}

/// An access while its operands are gathered.
class AccessCall {
 public:
  AccessCall(std::string_view name, detail::Recorder& recorder, Where where, const Tensor& tensor)
      : call_(name, recorder, where), tensor_(tensor.handle().id) {
    call_.use_tensor(tensor.handle());
  }

  Tile load(const Operands& position, Indexing indexing, const AccessOptions& options) {
    locate(position, indexing, options);
    if (is_image() && parameter().kind != Parameter::Kind::input) {
      call_.fail("'{}' is an image that is written, so it cannot be read.", parameter().name);
    }
    for (int axis = 0; axis < std::ssize(position); ++axis) {
      if (options.border[axis] == Border::skip) end_at_dim(axis);
    }
    include(call_.stored_value(options.fill, dtype()));
    return record(Kind::load, options);
  }

  void store(const Operands& position, Indexing indexing, const Operand& value,
             const AccessOptions& options) {
    check_writable(options);
    locate(position, indexing, options);
    include(without_leading_units(call_.stored_value(value, dtype())));
    record(Kind::store, options);
  }

  Tile atomic(Atomic kind, const Operands& position, const Operand& value, const Operand* expected,
              const AccessOptions& options) {
    check_writable(options);
    if (is_image()) call_.fail("'{}' is an image, which has no atomics.", parameter().name);
    const bool bitwise = kind == Atomic::bit_and || kind == Atomic::bit_or || kind == Atomic::bit_xor;
    if (size_of(dtype()) < 4 || is_128_bit(dtype()) || (bitwise && is_float(dtype()))) {
      call_.fail("'{}' holds {}, but this takes 32- and 64-bit {}.", parameter().name, to_string(dtype()),
                 bitwise ? "integers" : "types");
    }
    locate(position, Indexing::broadcast, options);
    const Id source = call_.stored_value(value, dtype());
    // Many values may go to one position, so they widen the shape.
    operands_.push_back(source);
    operands_.push_back(expected != nullptr ? call_.stored_value(*expected, dtype()) : none);
    type_ = call_.broadcast(dtype(), operands_);
    return record(Kind::atomic, options, kind);
  }

 private:
  [[nodiscard]] const Parameter& parameter() const { return call_.program().declarations[tensor_].parameter; }
  [[nodiscard]] DType dtype() const { return parameter().spec.dtype; }

  [[nodiscard]] bool is_image() const { return parameter().spec.storage == TensorStorage::image; }

  /// If the coordinate along `axis` is a span, leaves out its elements past the tensor's end.
  void end_at_dim(int axis) {
    const auto [source, along] = tir::under_axes(call_.program(), operands_[axis]);
    if (call_.program()[source].kind != Kind::index || along < 0) return;
    const Tile origin = call_.tile(call_.program()[source].operands[0]);
    const Tile dim = Tensor(call_.handle(tensor_)).dim(axis);
    const int tile_axis = along + type_.rank - call_.type(operands_[axis]).rank;
    const Id count = max(min(dim - origin, type_.shape[tile_axis]), 0).handle().id;
    type_.bounds[tile_axis] = call_.lesser_bound(type_.bounds[tile_axis], count);
  }

  void check_writable(const AccessOptions& options) const {
    if (options.border.remaps()) {
      call_.fail(
          "replicate, reflect, wrap and reflect101 are for loads: they would write an element of '{}' twice.",
          parameter().name);
    }
    if (parameter().kind == Parameter::Kind::input) {
      call_.fail("'{}' is an input. Declare it with output or inout to write it.", parameter().name);
    }
  }

  Id coordinate(const Operand& entry) {
    if (entry.literal) return call_.constant(idx, *entry.literal);
    const Id value = call_.value(entry);
    if (!is_integer(call_.dtype(value))) {
      call_.fail("a position in '{}' must be an integer, but is {}.", parameter().name,
                 call_.describe(value));
    }
    // A position that saturates is outside the tensor all the same.
    return is_128_bit(call_.dtype(value)) ? call_.cast(value, i64, {.saturate = true}) : value;
  }

  void locate(const Operands& position, Indexing indexing, const AccessOptions& options) {
    if (std::ssize(position) != parameter().spec.rank()) {
      call_.fail("'{}' is {}, so it needs {} positions, not {}.", parameter().name,
                 to_string(parameter().spec), parameter().spec.rank(), position.size());
    }
    if (!options.border.suits_rank(parameter().spec.rank())) {
      call_.fail("'{}' is {}, so a list of borders needs {} entries.", parameter().name,
                 to_string(parameter().spec), parameter().spec.rank());
    }
    operands_.reserve(position.size() + 3);
    for (const Operand& entry : position) operands_.push_back(coordinate(entry));
    for (int axis = 0; axis < std::ssize(position); ++axis) {
      if (options.border[axis] == Border::checked) require_room(axis);
    }
    if (indexing == Indexing::outer) separate_axes();
    type_ = call_.broadcast(dtype(), operands_);
    include(options.mask ? call_.value(*options.mask, boolean) : none);
  }

  /// In a block of the author's own, their condition may be what keeps the access inside.
  void require_room(int axis) {
    const tir::Program& program = call_.program();
    for (const auto [position, limit, block] : call_.recorder().reaches) {
      if (position != tir::under_axes(program, operands_[axis]).first ||
          block != call_.recorder().open.back())
        continue;
      if (tir::constant_value(program, limit) == 0) continue;
      const Id dim = Tensor(call_.handle(tensor_)).dim(axis).handle().id;
      const Id holds = call_.map(Opcode::le, {limit, dim});
      if (tir::host_value(program, holds))
        call_.require(
            holds, fmt::format("{}.dim({}) is at least the operator's size there", parameter().name, axis));
    }
  }

  /// Gives each coordinate unit axes in place of those of the coordinates after it.
  void separate_axes() {
    int later = 0;
    for (Id& operand : std::views::reverse(operands_)) {
      const int rank = call_.type(operand).rank;
      if (rank > 0 && later > 0) {
        std::vector<int> order(rank + later, -1);
        std::iota(order.begin(), order.begin() + rank, 0);
        operand = call_.with_axes(operand, order);
      }
      later += rank;
    }
  }

  /// Lets the [1] that a reduction gives be stored at a scalar position.
  Id without_leading_units(Id value) {
    const tir::Type type = call_.type(value);
    int first = 0;
    while (type.rank - first > type_.rank && type.shape[first] == 1 && type.bounds[first] == none) ++first;
    std::vector<int> kept(type.rank - first);
    std::iota(kept.begin(), kept.end(), first);
    return call_.with_axes(value, kept);
  }

  void include(Id operand) {
    operands_.push_back(operand);
    if (operand != none) type_ = call_.broadcast_to(type_, operand);
  }

  Tile record(Kind kind, const AccessOptions& options, Atomic atomic = Atomic::add) {
    // Where threads go their own ways, each makes even a scalar access for itself, unless it cannot tell.
    const bool observable = kind != Kind::load || parameter().kind != Parameter::Kind::input;
    const bool own_ways = call_.recorder().diverged() || call_.program().options.scope == Scope::thread;
    if (observable && own_ways && type_.single()) type_.scope = Scope::thread;
    const Id id = call_.add({.kind = kind,
                             .type = type_,
                             .operands = std::move(operands_),
                             .attribute = tir::Access{.tensor = tensor_,
                                                      .border = options.border,
                                                      .atomic = atomic,
                                                      .zero_padding = options.zero_padding}});
    if (observable && call_.type(id).scope == Scope::group) call_.need_whole_group();
    return call_.tile(id);
  }

  Call call_;
  int tensor_;
  std::vector<Id> operands_;
  tir::Type type_;
};

}  // namespace

Tile KernelWriter::load(const Tensor& tensor, const Position& position, const AccessOptions& options,
                        Where where) {
  return AccessCall("load", recorder(where), where, tensor).load(position, indexing_of(position), options);
}

Tile KernelWriter::gather(const Tensor& tensor, const Operands& position, const AccessOptions& options,
                          Where where) {
  return AccessCall("gather", recorder(where), where, tensor).load(position, Indexing::broadcast, options);
}

void KernelWriter::store(const Tensor& tensor, const Position& position, const Operand& value,
                         const AccessOptions& options) {
  AccessCall("store", recorder(value.where), value.where, tensor)
      .store(position, indexing_of(position), value, options);
}

void KernelWriter::scatter(const Tensor& tensor, const Operands& position, const Operand& value,
                           const AccessOptions& options) {
  AccessCall("scatter", recorder(value.where), value.where, tensor)
      .store(position, Indexing::broadcast, value, options);
}

Tile KernelWriter::atomic(Atomic kind, const Tensor& tensor, const Operands& position, const Operand& value,
                          const AccessOptions& options) {
  return AccessCall("atomic", recorder(value.where), value.where, tensor)
      .atomic(kind, position, value, nullptr, options);
}

Tile KernelWriter::compare_exchange(const Tensor& tensor, const Operands& position, const Operand& expected,
                                    const Operand& value, const AccessOptions& options) {
  return AccessCall("compare_exchange", recorder(value.where), value.where, tensor)
      .atomic(Atomic::exchange, position, value, &expected, options);
}

}  // namespace ckw
