// Random programs of tile operations against a host model, for the planner's choices in combination: what is
// kept, which layouts meet, and where barriers go. `--gtest_random_seed=N` tries other programs.
#include <algorithm>
#include <random>

#include "support/probe.h"

namespace ckw::test {
namespace {

using Word = std::uint32_t;
using Pair = std::array<int, 2>;
using Element = std::function<Word(int, int)>;

/// The side of the tensors, which is more than that of any tile.
constexpr int side = 42;

/// The elements of a tile that exist.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Pair shape, Pair count, const Element& element) : shape_(shape), count_(count) {
    for (int i = 0; i < count[0] * count[1]; ++i) values_.push_back(element(i / count[1], i % count[1]));
  }

  /// Unit axes broadcast, here and in `count`.
  Word operator()(int i, int j) const { return values_.at(i % shape_[0] * count_[1] + j % shape_[1]); }
  [[nodiscard]] Pair count(Pair shape) const {
    return {count_[0] * shape[0] / shape_[0], count_[1] * shape[1] / shape_[1]};
  }
  [[nodiscard]] Pair count() const { return count_; }
  [[nodiscard]] bool has(int i, int j) const {
    return i >= 0 && j >= 0 && i % shape_[0] < count_[0] && j % shape_[1] < count_[1];
  }

  /// With `other` written over it, `shift` columns in.
  void overwrite(const Matrix& other, Pair shape, int shift = 0) {
    *this = Matrix(shape_, count_, [&](int i, int j) {
      const bool covered = i < shape[0] && j - shift < shape[1] && other.has(i, j - shift);
      return covered ? other(i, j - shift) : (*this)(i, j);
    });
  }

 private:
  Pair shape_{1, 1};
  Pair count_{};
  std::vector<Word> values_;
};

Pair least(Pair a, Pair b) { return {std::min(a[0], b[0]), std::min(a[1], b[1])}; }

Word total(int count, const std::function<Word(int)>& term) {
  Word sum = 0;
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

constexpr auto start_value = [](int i, int j) -> Word { return (i * 7919 + j * 31 + i * j) % 1000; };

/// A tile, and its model.
struct Value {
  Tile tile;
  Pair shape;
  std::shared_ptr<Matrix> model = std::make_shared<Matrix>();
};

/// Writes a kernel, and beside it the steps that do the same on the host.
class RandomProgram {
 public:
  RandomProgram(Probe& w, unsigned seed)
      : w_(w),
        random_(seed),
        input_(w.given("x", {u32, {side, side}}, start_value)),
        scratch_(w.expect_change("scratch", {u32, {side, side}}, start_value,
                                 [this](int i, int j) { return scratch_model_(i, j); })),
        less_(w.given("less", i32)) {
    constexpr std::array lengths{2, 3, 4, 7, 8, 12, 16, 20, 32, 40};
    sizes_ = {1, lengths[below(10)], lengths[below(7)]};
    values_.push_back(loaded({sizes_[1], sizes_[2]}));
    for (int i = 0; i < 16; ++i) statement(0);
    for (int i = 0; i < 3; ++i) expect(values_[values_.size() - 1 - i % values_.size()]);
    for (const auto& [variable, value] : variables_) expect({variable, value.shape, value.model});
  }

  /// Ragged spans lack `less` positions, and it is also the bound of loops and conditions.
  void check(int less) {
    less_model_ = less;
    scratch_model_ = Matrix({side, side}, {side, side}, start_value);
    for (const auto& step : steps_) step();
    w_.check({{"less", less}});
  }

 private:
  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }
  int any_size() { return sizes_[below(8) == 0 ? 0 : 1 + below(2)]; }
  Value any_value() { return values_[values_.size() - 1 - below(std::min<std::size_t>(values_.size(), 5))]; }

  Value made(const Tile& tile, const std::function<Pair()>& count, const Element& element) {
    const Value value{tile, {tile.shape()[0], tile.shape()[1]}};
    steps_.emplace_back([=] { *value.model = Matrix(value.shape, count(), element); });
    return value;
  }

  Value loaded(Pair shape) {
    const std::array ragged{below(2), below(2)};
    const auto span = [&](int axis, int origin) {
      return ragged[axis] == 1 ? w_.span(origin, shape[axis], origin + shape[axis] - less_)
                               : w_.span(origin, shape[axis]);
    };
    const auto count = [=, this] {
      return Pair{std::max(shape[0] - ragged[0] * less_model_, 0),
                  std::max(shape[1] - ragged[1] * less_model_, 0)};
    };
    const int shift = below(3) / 2;
    const bool written = below(3) == 0;
    const bool turned = below(3) == 0;
    const Span rows = span(0, 0);
    const Span columns = span(1, shift);
    const Tensor& tensor = written ? scratch_ : input_;
    return made(turned ? transpose(w_.load(tensor, {columns, rows})) : w_.load(tensor, {rows, columns}),
                count, [=, this](int i, int j) {
                  const Pair at = turned ? Pair{j + shift, i} : Pair{i, j + shift};
                  return written ? scratch_model_(at[0], at[1]) : start_value(at[0], at[1]);
                });
  }

  Value transposed(const Value& x) {
    return made(
        transpose(x.tile), [x] { return Pair{x.model->count()[1], x.model->count()[0]}; },
        [x](int i, int j) { return (*x.model)(j, i); });
  }

  /// A recent value of this shape, or with `broadcasts` one that broadcasts to it; else a new one.
  Value fitting(Pair shape, bool broadcasts = true) {
    const auto fits = [&](int have, int want) { return have == want || (broadcasts && have == 1); };
    for (int attempt = 0; attempt < 4; ++attempt) {
      Value x = any_value();
      if (fits(x.shape[1], shape[0]) && fits(x.shape[0], shape[1]) && below(2) == 0) return transposed(x);
      if (fits(x.shape[0], shape[0]) && fits(x.shape[1], shape[1])) return x;
    }
    return loaded(shape);
  }

  Value combined(const Value& a) {
    const int rows = a.shape[0] == 1 ? any_size() : a.shape[0];
    const Value b = fitting({rows, a.shape[1] == 1 ? any_size() : a.shape[1]});
    const Pair shape{std::max(a.shape[0], b.shape[0]), std::max(a.shape[1], b.shape[1])};
    // A division is dear enough to be kept.
    const bool dear = below(3) == 0;
    const Tile scaled = a.tile * 3;
    return made(
        dear ? scaled / (b.tile | 1) : scaled + b.tile,
        [=] { return least(a.model->count(shape), b.model->count(shape)); },
        [=](int i, int j) {
          const Word left = (*a.model)(i, j) * 3;
          return dear ? left / ((*b.model)(i, j) | 1) : left + (*b.model)(i, j);
        });
  }

  Value summed(const Value& x, int axis, bool running) {
    const auto count = [=] {
      Pair result = x.model->count();
      if (!running) result[axis] = 1;
      return result;
    };
    return made(running ? cumsum(x.tile, axis) : reduce_sum(x.tile, axis), count, [=](int i, int j) {
      return total(running ? Pair{i, j}[axis] + 1 : x.model->count()[axis],
                   [&](int k) { return axis == 0 ? (*x.model)(k, j) : (*x.model)(i, k); });
    });
  }

  Value multiplied(const Value& a, const Value& c) {
    const Value b = fitting({a.shape[1], c.shape[1]}, false);
    const Pair shape{a.shape[0], c.shape[1]};
    return made(
        dot(a.tile, b.tile, c.tile),
        [=] { return least({a.model->count()[0], b.model->count()[1]}, c.model->count(shape)); },
        [=](int i, int j) {
          return (*c.model)(i, j) + total(std::min(a.model->count()[1], b.model->count()[0]),
                                          [&](int k) { return (*a.model)(i, k) * (*b.model)(k, j); });
        });
  }

  Value sliced(const Value& x, int axis) {
    const int size = std::min(any_size(), x.shape[axis]);
    const int start = below(x.shape[axis] - size + 1);
    const auto count = [=] {
      Pair result = x.model->count();
      result[axis] = std::clamp(result[axis] - start, 0, size);
      return result;
    };
    return made(slice(x.tile, axis, start, size), count, [=](int i, int j) {
      return axis == 0 ? (*x.model)(i + start, j) : (*x.model)(i, j + start);
    });
  }

  Value filled(const Value& x) {
    return made(
        fill_missing(x.tile, 5), [x] { return x.shape; },
        [x](int i, int j) { return x.model->has(i, j) ? (*x.model)(i, j) : 5; });
  }

  Value copied(const Tile& tile, const Value& x) {
    return made(tile, [x] { return x.model->count(); }, [x](int i, int j) { return (*x.model)(i, j); });
  }

  Value new_value() {
    const Value x = any_value();
    const int axis = below(2);
    switch (below(12)) {
      case 0: return loaded({any_size(), any_size()});
      case 1: return transposed(x);
      case 2:
      case 3: return summed(x, axis, false);
      case 4: return summed(x, axis, true);
      case 5: return multiplied(x, fitting({x.shape[0], any_size()}));
      case 6: return sliced(x, axis);
      case 7: return filled(x);
      default: return combined(x);
    }
  }

  void use_variable() {
    if (variables_.empty() || below(5) == 0) {
      const Value x = any_value();
      variables_.emplace_back(w_.var("v", x.tile), copied(x.tile, x));
      return;
    }
    const auto [variable, state] = variables_[below(variables_.size())];
    values_.push_back(copied(variable, state));
    if (below(4) == 0) return;
    const Value present = values_.back();
    Value next = fitting(state.shape);
    if (below(3) == 0) next = multiplied(fitting({state.shape[0], any_size()}, false), present);
    variable.set(next.tile);
    steps_.emplace_back([next, state] { state.model->overwrite(*next.model, state.shape); });
  }

  void store() {
    const Value x = any_value();
    const int shift = below(3) / 2;
    w_.store(scratch_, {w_.span(0, x.shape[0]), w_.span(shift, x.shape[1])}, x.tile);
    steps_.emplace_back([=, this] { scratch_model_.overwrite(*x.model, x.shape, shift); });
  }

  void block(int depth, bool repeats) {
    const auto outer = std::exchange(steps_, {});
    const auto body = [&] {
      const auto values = values_;
      const auto variables = variables_;
      for (int i = 0; i < 5; ++i) statement(depth + 1);
      store();
      values_ = values;
      variables_ = std::vector(variables);
    };
    if (repeats) {
      w_.for_(less_, 2, [&](const Tile&) { body(); });
    } else {
      w_.if_(less_ < 1, body);
    }
    const auto inner = std::exchange(steps_, outer);
    steps_.emplace_back([=, this] {
      for (int turn = less_model_; turn < (repeats ? 2 : 1); ++turn) {
        for (const auto& step : inner) step();
      }
    });
  }

  void statement(int depth) {
    const int choice = below(16);
    if (choice < 4) {
      use_variable();
    } else if (choice == 4) {
      store();
    } else if (choice == 5 && depth < 2) {
      block(depth, below(3) != 0);
    } else {
      values_.push_back(new_value());
    }
  }

  void expect(const Value& x) {
    const auto formula = [x](int i, int j) { return x.model->has(i, j) ? (*x.model)(i, j) : untouched; };
    w_.store(w_.expect("y", {u32, {x.shape[0], x.shape[1]}}, formula),
             {w_.span(0, x.shape[0]), w_.span(0, x.shape[1])}, x.tile);
  }

  Probe& w_;
  std::mt19937 random_;
  Tensor input_;
  Tensor scratch_;
  Tile less_;
  Matrix scratch_model_;
  int less_model_ = 0;
  std::array<int, 3> sizes_{};
  std::vector<Value> values_;
  std::vector<std::pair<Var, Value>> variables_;
  std::vector<std::function<void()>> steps_;
};

using RandomPrograms = OnDevice;
INSTANTIATE_TEST_SUITE_P(, RandomPrograms, every_device(), device_name);

TEST_P(RandomPrograms, MatchTheHost) {
  constexpr int programs = 3;
  const int first = GTEST_FLAG_GET(random_seed);
  for (int seed = first; seed < first + programs; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Probe w(*this, {.build = {.allow_spills = true}});
    RandomProgram program(w, seed);
    for (const int less : {0, 1, 5}) program.check(less);
  }
}

}  // namespace
}  // namespace ckw::test
