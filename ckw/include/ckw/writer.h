// KernelWriter records one kernel: its arguments, its grid, its memory accesses and its control flow.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/border.h"
#include "ckw/elementwise.h"
#include "ckw/kernel.h"
#include "ckw/target.h"
#include "ckw/tile.h"
#include "ckw/tile_ops.h"

namespace ckw {

struct WriterOptions {
  /// Threads in a work-group. 0 lets ckw choose from the target and the tiles.
  int threads = 0;
  /// With `Scope::thread`, `grid` deals work to threads and every new tile is a thread's own.
  Scope scope = Scope::group;
};

/// An axis of work: `extent` positions in blocks of `size`.
struct GridAxis {
  Operand extent;
  int size = 1;
  /// Starts the last block first, for work that grows along the axis.
  bool backwards = false;
};

struct LoopOptions {
  /// The first origin.
  Operand begin = 0;
  /// Ends the loop at the first origin that is not below this, without shortening the spans.
  std::optional<Operand> stop{};
  /// On tensor cores, how many iterations' `dot` operands are in shared memory at once. 0 lets ckw choose.
  int stages = 0;
};

/// A block of a tensor: an entry for each of its axes.
struct Position : Operands {
  using Operands::Operands;
  Position(Operands entries, bool together = false) : Operands(std::move(entries)), broadcast(together) {}

  /// Whether the entries are broadcast together, as by `gather`, where otherwise each adds its own axes.
  bool broadcast = false;
};

struct AccessOptions {
  Borders border = Border::checked;
  /// Where it is false, a load gives `fill` and a store does nothing.
  std::optional<Operand> mask{};
  Operand fill = 0;
  /// Whether a store of the last element along a blocked axis also writes zeros to the padding behind it. If
  /// not, the author must, and reaches the padding with `Border::unchecked`.
  bool zero_padding = true;
};

enum class Atomic : std::uint8_t { add, min, max, bit_and, bit_or, bit_xor, exchange };

/// Source text for each language. `$0`, `$1`, ... name the operands, and `$$` is a dollar sign.
struct RawCode {
  std::string opencl{};
  std::string cuda{};
};

using Body = std::function<void()>;

/// Continues an `if_` in the same expression.
class ElseChain {
 public:
  explicit ElseChain(detail::Handle handle) : handle_(std::move(handle)) {}

  ElseChain else_if(const Operand& condition, const Body& body) &&;
  void else_(const Body& body, Where where = Where::current()) &&;

 private:
  detail::Handle handle_;
};

class KernelWriter {
 public:
  KernelWriter(std::string_view name, const Target& target, WriterOptions options = {},
               Where where = Where::current());
  KernelWriter(KernelWriter&&) = default;
  KernelWriter& operator=(KernelWriter&&) = default;
  KernelWriter(const KernelWriter&) = delete;
  KernelWriter& operator=(const KernelWriter&) = delete;
  ~KernelWriter() = default;

  [[nodiscard]] const Target& target() const;

  // Parameters, in the order in which a launch takes them.
  Tensor input(std::string_view name, const TensorSpec& spec, Where where = Where::current());
  Tensor output(std::string_view name, const TensorSpec& spec, Where where = Where::current());
  Tensor inout(std::string_view name, const TensorSpec& spec, Where where = Where::current());
  Tile scalar(std::string_view name, DType type, Where where = Where::current());
  /// Ragged batches, all with the same count. `spec` describes each sample, except that an offset of 0 stands
  /// for any multiple of its alignment.
  Batch input_batch(std::string_view name, const TensorSpec& spec, Where where = Where::current());
  Batch output_batch(std::string_view name, const TensorSpec& spec, Where where = Where::current());
  Batch inout_batch(std::string_view name, const TensorSpec& spec, Where where = Where::current());
  /// Has each launch check a condition on components and scalars, and lets the kernel rely on it. `claim`
  /// says it in words, for the error. State it before the code whose tile sizes should follow from it.
  void require(const Operand& condition, std::string_view claim);

  // The grid. Each axis multiplies the launch, and its span is this group's block. Extents come from
  // components, integer scalars and literals. With no grid, one group runs.

  /// In blocks that suit elementwise work on the target.
  Span grid(const Operand& extent);
  Span grid(const Operand& extent, int size);
  Span grid(const GridAxis& axis);
  std::array<Span, 2> grid(const GridAxis& outer, const GridAxis& inner);
  /// One position for each group.
  Tile grid_index(const Operand& extent);
  /// The first axis: gives this group's sample `t`. The extents of later axes may come from `batch[t]` of any
  /// batch, and each sample gets just the groups that it needs.
  Tile grid_samples(const Batch& batch, Where where = Where::current());

  /// `size` positions from `origin`.
  Span span(const Operand& origin, int size);
  Span span(const Operand& origin, int size, const Operand& limit);
  /// A block of a grid or loop, moved back if it would run past its limit. The last block then overlaps the
  /// one before and needs no mask, which suits work that may be done twice. It requires `limit >= size`.
  Span overlapping(const Span& block, Where where = Where::current());

  // Tiles from nothing. Each entry of a `shape` is a size or a span.
  Tile constant(DType type, Number value, Where where = Where::current());
  /// An integer scalar or literal, as an `idx` tile.
  Tile index(const Operand& value);
  /// `values` are in row-major order.
  Tile constant(DType type, const Shape& shape, const std::vector<Number>& values,
                Where where = Where::current());
  Tile full(DType type, const Operands& shape, const Operand& value);
  /// It has the scope of `initial`, so `local(initial)` makes a thread's variable.
  Var var(std::string_view name, DType type, const Operands& shape, const Operand& initial);
  Var var(std::string_view name, const Operand& initial);

  // Memory. `position` has one entry for each axis of the tensor. A stored value is broadcast. It may be any
  // float for a float tensor, `idx` for an integer one, or of a type that the tensor's type holds exactly.

  /// Each entry adds its own axes to the tile: none for a scalar, one for a span or a list of indices.
  Tile load(const Tensor& tensor, const Position& position, const AccessOptions& options = {},
            Where where = Where::current());
  void store(const Tensor& tensor, const Position& position, const Operand& value,
             const AccessOptions& options = {});
  /// The entries are broadcast together, and give the position of each element.
  Tile gather(const Tensor& tensor, const Operands& position, const AccessOptions& options = {},
              Where where = Where::current());
  /// Of several values for one position, any one is kept.
  void scatter(const Tensor& tensor, const Operands& position, const Operand& value,
               const AccessOptions& options = {});
  /// Positions as for `scatter`, on 32- and 64-bit types. Gives the old values.
  Tile atomic(Atomic kind, const Tensor& tensor, const Operands& position, const Operand& value,
              const AccessOptions& options = {});
  Tile compare_exchange(const Tensor& tensor, const Operands& position, const Operand& expected,
                        const Operand& value, const AccessOptions& options = {});

  // Control flow. Conditions and bounds are scalars. A tile made in a body cannot be used after it. Under a
  // condition that differs between threads, only thread tiles can be made or written.
  ElseChain if_(const Operand& condition, const Body& body);
  /// Covers [0, extent) with spans of `size`.
  void loop(const Operand& extent, int size, const std::function<void(Span)>& body);
  void loop(const Operand& extent, int size, const LoopOptions& options,
            const std::function<void(Span)>& body);
  void for_(const Operand& begin, const Operand& end, const std::function<void(Tile)>& body);
  /// A negative literal `step` counts down. A run-time one that is not positive gives no iteration.
  void for_(const Operand& begin, const Operand& end, const Operand& step,
            const std::function<void(Tile)>& body);
  void while_(const std::function<Tile()>& condition, const Body& body, Where where = Where::current());
  void return_(Where where = Where::current());

  // Threads.
  /// The group's size. If ckw was to choose it, it chooses now.
  int threads();
  Tile thread_id(Where where = Where::current());
  Tile group_id(Where where = Where::current());
  /// Uninitialised. ckw orders accesses by group tiles; those by thread tiles need `barrier`.
  Tensor shared(std::string_view name, DType type, const Shape& shape, Where where = Where::current());
  /// Waits for the whole group, and makes its earlier writes visible to it.
  void barrier(Where where = Where::current());

  // Text.
  void comment(std::string_view text, Where where = Where::current());
  /// Prints a line on the device for each element of the broadcast `values`, with one in place of each `{}`.
  void print(std::string_view text, const Operands& values = {}, Where where = Where::current());
  /// Inserts source as it is. `$n` counts through `values`, then `variables`, which the code may write. Each
  /// is a scalar, or a thread tile, which is named as a row-major array.
  void raw(const RawCode& code, const Operands& values = {}, const std::vector<Var>& variables = {},
           Where where = Where::current());

  /// Generates the kernel. The writer and its tiles are then spent.
  Kernel finish(Where where = Where::current());

  // These only explain mistakes.
  template <std::same_as<KernelWriter> T>
  KernelWriter(T& /*writer*/) {
    static_assert(detail::allowed<T>,
                  "A writer cannot be copied. Pass it by reference, and capture it with [&].");
  }
  template <std::same_as<Tile> T>
  Span grid(const Operand& /*extent*/, const T& /*size*/) {
    static_assert(detail::allowed<T>,
                  "A block's size is a C++ int. For two axes, use writer.grid({rows, 16}, {columns, 16}).");
    return Span(detail::Handle());
  }
  template <std::same_as<Tile> T>
  Span span(const Operand& /*origin*/, const T& /*size*/) {
    static_assert(detail::allowed<T>,
                  "A span's size is a C++ int. To cover a run-time extent, use writer.loop, writer.grid or "
                  "writer.span(origin, size, limit).");
    return Span(detail::Handle());
  }
  template <typename T = void>
  void store(const Tensor& /*tensor*/, const Position& /*position*/) {
    static_assert(detail::allowed<T>, "A store needs a value. Use writer.store(tensor, {position}, value).");
  }

 private:
  [[nodiscard]] detail::Recorder& recorder(Where where) const;

  std::shared_ptr<detail::Recorder> recorder_;
};

}  // namespace ckw
