// The values of a kernel: tiles, spans, variables and tensor arguments. All are cheap handles into a writer.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ckw/dtype.h"
#include "ckw/error.h"
#include "ckw/number.h"
#include "ckw/tensor_spec.h"

namespace ckw {

namespace detail {
class Recorder;
struct Handle {
  std::shared_ptr<Recorder> recorder;
  int id = -1;
};
/// For members that exist only to explain a mistake: their assertion fails once they are used.
template <typename>
inline constexpr bool allowed = false;
}  // namespace detail

inline constexpr int max_tile_rank = 4;
inline constexpr int max_tile_elements = 1 << 20;

using Shape = std::vector<int>;

enum class Scope : std::uint8_t {
  group,   ///< One value, held jointly by the work-group. A group scalar also mixes with thread tiles.
  thread,  ///< Each thread has its own value.
};

/// An immutable array of static shape; a scalar has rank 0. C++ `=` only rebinds the handle.
/// It has no value until the kernel runs, so C++ `if` cannot test it: use `KernelWriter::if_` or `select`.
/// Nor can the functions of `std` take it: write `exp(tile)`, which is ckw's, and not `std::exp(tile)`.
///
/// A tile made from a span has no elements past the span's limit. Such missing elements stay missing in all
/// that is computed from them: stores, assignments, reductions, scans and `dot` pass over them.
class Tile {
 public:
  Tile() = default;
  explicit Tile(detail::Handle handle) : handle_(std::move(handle)) {}

  [[nodiscard]] DType dtype(Where where = Where::current()) const;
  [[nodiscard]] Shape shape(Where where = Where::current()) const;
  [[nodiscard]] int rank(Where where = Where::current()) const;
  [[nodiscard]] Scope scope(Where where = Where::current()) const;
  /// The value of a literal or a constant component, or of integer arithmetic on those.
  [[nodiscard]] std::optional<std::int64_t> as_constant(Where where = Where::current()) const;

  /// Gives the value this name in the printed source.
  [[nodiscard]] Tile named(std::string_view name, Where where = Where::current()) const;

  template <std::same_as<bool> T>
  explicit operator T() const {
    static_assert(detail::allowed<T>,
                  "A tile has no value until the kernel runs. Use writer.if_, writer.for_, writer.while_ or "
                  "select; as_constant() gives a value that is known already.");
    return false;
  }
  template <typename T>
  void operator+=(const T& /*value*/) const {
    static_assert(detail::allowed<T>, "A tile is immutable. To accumulate, make a Var with writer.var.");
  }
  template <typename T>
  Tile operator[](const T& /*position*/) const {
    static_assert(detail::allowed<T>, "To take part of a tile, use at(tile, {position}) or slice.");
    return {};
  }

  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

/// The positions origin, origin + 1, ... along one axis: `size` of them, less those at or past `limit`.
/// In arithmetic it stands for `index(span)`, so `2 * span - 1` is a strided, shifted window.
class Span {
 public:
  explicit Span(detail::Handle handle) : handle_(std::move(handle)) {}

  [[nodiscard]] Tile origin() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] Tile limit() const;
  /// How many positions exist, from 0 to `size`.
  [[nodiscard]] Tile count() const { return Tile(handle_); }

  /// Gives the origin this name in the printed source.
  [[nodiscard]] Span named(std::string_view name, Where where = Where::current()) const;

  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

class Tensor;
class Var;

/// What an operation takes: a tile, a variable's present value, a span's positions, or a literal.
struct Operand {
  Operand(Tile value, Where site = Where::current()) : tile(std::move(value)), where(site) {}
  Operand(const Var& variable, Where site = Where::current());
  Operand(const Span& span, Where site = Where::current());
  Operand(Number value, Where site = Where::current()) : literal(value), where(site) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T value, Where site = Where::current()) : literal(value), where(site) {}
  template <std::same_as<Tensor> T>
  Operand(const T& /*tensor*/) {
    static_assert(detail::allowed<T>,
                  "Operations take tiles, not tensors. Get one with writer.load(tensor, {position}).");
  }

  Tile tile{};
  std::optional<Number> literal{};
  Where where;
};

using Operands = std::vector<Operand>;

/// A mutable tile.
class Var {
 public:
  explicit Var(detail::Handle handle) : handle_(std::move(handle)) {}
  Var(const Var&) = default;
  /// Use `set`.
  Var& operator=(const Var&) = delete;
  template <typename T>
    requires(!std::same_as<T, Var>)
  Var& operator=(const T& /*value*/) {
    static_assert(detail::allowed<T>, "C++ = runs while the kernel is written. Use variable.set(value).");
    return *this;
  }
  ~Var() = default;

  [[nodiscard]] Tile get(Where where = Where::current()) const;
  operator Tile() const { return get(); }

  /// `value` is broadcast. It converts as it does for a store.
  void set(const Operand& value) const;
  /// Writes an element, a row or a block of a thread's variable. `start` has a scalar for each axis.
  void set(const Operands& start, const Operand& value) const;

  void operator+=(const Operand& value) const;
  void operator-=(const Operand& value) const;
  void operator*=(const Operand& value) const;
  void operator/=(const Operand& value) const;

  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

/// A tensor argument, or an array in shared memory. Its components are `idx` scalars. A constant one prints
/// as a literal; a run-time one becomes a parameter if it is used. Negative axes count from the end.
class Tensor {
 public:
  explicit Tensor(detail::Handle handle) : handle_(std::move(handle)) {}

  [[nodiscard]] TensorSpec spec() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] int rank() const;
  /// The number of an axis, such as 'c' of a tensor whose spec has letters.
  [[nodiscard]] int axis(AxisName name, Where where = Where::current()) const;

  [[nodiscard]] Tile dim(AxisName name, Where where = Where::current()) const;
  /// In bytes. Along a blocked axis, from one brick to the next.
  [[nodiscard]] Tile stride(AxisName name, Where where = Where::current()) const;
  /// In bytes, from the start of the buffer to the first element.
  [[nodiscard]] Tile offset(Where where = Where::current()) const;
  /// The product of dims `first` to `last`, both included.
  [[nodiscard]] Tile dim_product(AxisName first, AxisName last, Where where = Where::current()) const;

  template <typename T>
  Tile operator[](const T& /*position*/) const {
    static_assert(detail::allowed<T>,
                  "A tensor is in memory. Use writer.load(tensor, {position}) or writer.store.");
    return {};
  }

  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

/// A ragged batch: an argument that holds many tensors, each with its own dims, strides and address.
class Batch {
 public:
  explicit Batch(detail::Handle handle) : handle_(std::move(handle)) {}

  [[nodiscard]] Tile count(Where where = Where::current()) const;
  /// An ordinary tensor, whose components are read from a table on the device. `sample` is the same in all of
  /// a group's threads. Outside [0, count), every position lies outside the tensor.
  [[nodiscard]] Tensor operator[](const Operand& sample) const;

  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

}  // namespace ckw
