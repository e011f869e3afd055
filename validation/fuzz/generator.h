// Writes a random kernel with the public writer. Its programs have no races: each group or thread has its own
// slot of any tensor that it both reads and writes. Only small known integers steer them.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "fuzz/cases.h"

namespace ckw::fuzz {

class Generator {
 public:
  Generator(const Recipe& recipe, const Target& target);
  Case finish() &&;

 private:
  struct Length {
    Dim dim;
    Tile tile;
  };
  struct Axis {
    Span span;
    /// A dim that holds all of the span.
    Dim dim;
  };
  struct Value {
    Tile tile;
    int born = 0;
  };
  struct Scratch {
    Tensor tensor;
    bool shared = false;
  };
  /// What a block can use.
  struct Frame {
    std::vector<Axis> axes{};
    std::vector<Value> values{};
    std::vector<Var> variables{};
    /// Small `idx` scalars.
    std::vector<Tile> counters{};
    std::optional<Scratch> scratch{};
    /// This group's or thread's own position along an axis of `slots`.
    Tile slot{};
    Dim slots = 1;
    bool per_thread = false;
    bool diverged = false;
  };

  // generator.cpp: kernels, statements and control flow.
  void declare_grid();
  /// Gives a length that differs from sample to sample.
  Length declare_samples(int typical);
  void program(bool last);
  void step(int place, const std::function<void()>& write);
  void statements(int count);
  void statement();
  void block(const std::function<void()>& enter, bool diverges);
  void branch();
  void counted_loop();
  void span_loop();
  void while_loop();
  void use_variable();
  Frame& here() { return frames_.back(); }
  /// Makes it a thread's own where every tile must be.
  Tile scoped(const Tile& tile);
  void remember(const Tile& tile);
  /// A recent value that `suits`.
  std::optional<Tile> recent(const std::function<bool(const Tile&)>& suits);
  Tile any_value();
  /// A value that broadcasts to `shape`, or has exactly that shape.
  Tile fitting(const Shape& shape, bool exact = false);
  DType any_type();

  // positions.cpp: sizes, spans and integer expressions on them.
  Length new_length(int typical, int multiple = 1);
  Axis new_axis(int size);
  Axis axis_of(int size);
  Operands spans_of(const Shape& shape);
  [[nodiscard]] int most_elements() const;
  int any_size(int most);
  Shape any_shape();
  Tile counter();
  Tile position(const Shape& shape = {}, int depth = 2);
  Tile condition(const Shape& shape = {});

  // values.cpp: computation.
  Tile new_value();
  Tile from_nothing();
  Tile unary(const Tile& x);
  Tile binary(Tile a);
  Tile ternary(const Tile& x);
  Tile converted(const Tile& x);
  Tile reshaped(const Tile& x);
  Tile reduced(Tile x);
  Tile multiplied(const Tile& a, const std::optional<Tile>& addend = {});
  void matrix_product();
  Shape widened(Shape shape);
  Operand partner(const Tile& a);

  // tensors.cpp: arguments and accesses.
  /// It may be a sample of a batch.
  Tensor tensor(Parameter::Kind kind, DType type, const std::vector<Dim>& dims, bool whole_units = false);
  /// A plain input of small values.
  Tensor steering_input(DType type, const Dim& dim);
  Tensor declare(Parameter::Kind kind, const Argument& argument);
  Batch declare_batch(Parameter::Kind kind, Argument argument);
  Tile scalar(DType type, const std::vector<std::int64_t>& fixed = {});
  Tile loaded(const Shape& shape);
  Tile window(DType type, const std::vector<Axis>& axes);
  Tile displaced(const Shape& shape);
  Tile gathered(const Shape& shape);
  AccessOptions any_options(const Tensor& accessed, const Shape& shape, bool writes);
  Tile storable(const Tile& x);
  void output(const Tile& value);
  /// Stores 4-bit values, or floats that an image can take. `unit` elements make a byte or a texel.
  void output_whole_units(const Tile& x, int unit);
  void new_scratch();
  Operands in_scratch(const Shape& shape, bool may_repeat);
  void use_scratch();
  void count_across_groups();

  // threads.cpp: between scopes and between threads.
  void thread_section();
  Distribution dealt(const Shape& shape);
  void exchange();

  const Recipe& recipe_;
  Random random_;
  /// Whether the group's size is the same on every target, so that programs may depend on it.
  bool fixed_threads_;
  WriterOptions options_;
  KernelWriter w_;
  std::vector<Argument> arguments_;
  std::vector<Key> keys_;
  int programs_ = 0;
  std::deque<Frame> frames_{1};
  std::size_t grid_axes_ = 0;
  /// All batches have as many.
  Sizes samples_{};
  /// If the grid runs over samples.
  std::optional<Tile> own_sample_;
  Key key_ = 0;
  int clock_ = 0;

  // Of the present program.
  std::vector<DType> types_;
  std::set<int> used_;
  /// How many more arguments of the entry point it may take.
  int budget_ = 0;
  bool may_return_ = false;
};

[[nodiscard]] int elements_in(const Shape& shape);
/// Whether values of these types can meet in an operation.
[[nodiscard]] bool mix(DType a, DType b);

}  // namespace ckw::fuzz
