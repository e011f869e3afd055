// A writer that packs many checks into one kernel, since building a kernel costs far more than running it:
//
//   Probe w(*this);
//   const Input x = w.given("x", {f32, {"n"}});
//   const Span i = w.grid(x.dim(0), 64);
//   w.store(w.expect("twice", {f32, {"n"}}, [&](int at) { return 2 * x(at); }), {i}, 2 * w.load(x, {i}));
//   for (const int n : {0, 1, 65}) w.check({{"n", n}});
//
// Devices that would get the same source differ in group size and index width, to cover more for one price.
#pragma once

#include <limits>
#include <map>
#include <optional>

#include "ckw/writer.h"
#include "support/harness.h"

namespace ckw::test {

/// Values for the names of dims and scalars.
using Sizes = std::map<std::string, std::int64_t>;

/// What a formula gives for an element that the kernel must leave alone.
inline constexpr double untouched = std::numeric_limits<double>::max();

/// An element's value: a number, a row-major list, or a function of its first one to four indices.
class Formula {
 public:
  Formula(double value);
  Formula(std::initializer_list<double> values);
  template <typename Function>
    requires std::is_class_v<Function>
  Formula(const Function& function)
      : at_([function](std::int64_t, const std::array<int, 4>& i) -> double {
          if constexpr (std::invocable<Function>) {
            return function();
          } else if constexpr (std::invocable<Function, int>) {
            return function(i[0]);
          } else if constexpr (std::invocable<Function, int, int>) {
            return function(i[0], i[1]);
          } else if constexpr (std::invocable<Function, int, int, int>) {
            return function(i[0], i[1], i[2]);
          } else {
            return function(i[0], i[1], i[2], i[3]);
          }
        }) {}

  [[nodiscard]] std::vector<double> over(const Dims& dims) const;

 private:
  std::function<double(std::int64_t, const std::array<int, 4>&)> at_;
};

/// A tensor argument, and on the host the values that it holds at the start of the present launch.
class Input : public Tensor {
 public:
  struct Data {
    Dims dims;
    std::vector<double> values;
  };

  Input(const Tensor& tensor, std::shared_ptr<const Data> data) : Tensor(tensor), data_(std::move(data)) {}

  double operator()(int i = 0, int j = 0, int k = 0, int l = 0) const;

 private:
  std::shared_ptr<const Data> data_;
};

struct ProbeOptions {
  /// Unset for the size that this device tries.
  std::optional<int> threads{};
  Scope scope = Scope::group;
  /// Dims of these names are constants.
  Sizes fixed{};
  BuildOptions build{};
};

/// Its tensors are dense, and their dims are constants or names.
class Probe : public KernelWriter {
 public:
  explicit Probe(OnDevice& test, ProbeOptions options = {});

  /// An input of random whole numbers, whose float sums are exact in any order.
  Input given(std::string_view name, const TensorSpec& spec, int low = -9, int high = 9);
  Input given(std::string_view name, const TensorSpec& spec, const Formula& values);
  /// A scalar argument, whose value is the size of that name.
  Tile given(const std::string& name, DType dtype);

  /// An output, and what it must hold after the launch.
  Tensor expect(std::string_view name, const TensorSpec& spec, const Formula& after,
                const Tolerance& tolerance = {}, Where where = Where::current());
  /// The same for a tensor that is also read.
  Tensor expect_change(std::string_view name, const TensorSpec& spec, const Formula& before,
                       const Formula& after, Where where = Where::current());
  /// An output whose values vary from run to run, for `result`.
  Tensor keep(std::string_view name, const TensorSpec& spec);

  /// Builds the kernel if it has not been built, runs it on new data and compares all its outputs.
  void check(const Sizes& sizes = {}, Where where = Where::current());

  // During and after `check`.
  [[nodiscard]] int size(const std::string& name) const { return static_cast<int>(sizes_.at(name)); }
  [[nodiscard]] std::vector<double> result(const Tensor& tensor) const;
  [[nodiscard]] const Kernel& kernel() const { return program_.value().kernel(); }

 private:
  struct Entry {
    std::string name;
    /// Unset for a scalar.
    std::optional<TensorSpec> spec{};
    /// Unset to start as poison.
    std::function<Array(DType, const Dims&)> make{};
    std::shared_ptr<Input::Data> data = std::make_shared<Input::Data>();
    std::optional<Formula> after{};
    Tolerance tolerance{};
    Where where{};
    int tensor = -1;
  };

  Input add(Parameter::Kind kind, Entry entry);
  [[nodiscard]] Array prepare(const Entry& entry) const;
  void compare(const Entry& entry, Array actual) const;

  OnDevice& test_;
  ProbeOptions options_;
  Sizes sizes_;
  std::vector<Entry> entries_;
  std::optional<Program> program_;
};

/// The sum of `term(i)` for i in [begin, end).
[[nodiscard]] double sum_over(int begin, int end, const std::function<double(int)>& term);

}  // namespace ckw::test
