#include "support/bundle.h"

#include <fmt/core.h>

#include <limits>
#include <utility>

namespace ckw::test {

// With more threads, PoCL takes ten times as long to compile so many stores.
Bundle::Bundle(OnDevice& fixture, std::int64_t size, Form form)
    : fixture_(&fixture),
      size_(size),
      writer_("bundle", fixture.target(), {.threads = 1}),
      span_(writer_.grid(size, form == Form::scalars ? 1 : fixture.target().vector_bytes / 4)) {}

Tile Bundle::load(const Array& values) {
  arguments_.push_back(values);
  return writer_.load(writer_.input(fmt::format("x{}", arguments_.size()), values.spec()), {span_});
}

Tile Bundle::cycle(DType type, std::vector<Number> values) {
  return load(Array::from(type, {size_}, repeating(std::move(values)).value_at));
}

void Bundle::expect(std::string name, const Tile& result, Expected expected, const Tolerance& tolerance) {
  const DType type = result.dtype() == idx ? i64 : result.dtype();
  if (!outputs_.contains(type)) {
    const Tensor tensor = writer_.output(fmt::format("y_{}", to_string(type)), {type, {dynamic(), size_}});
    outputs_.emplace(type, Output{.tensor = tensor, .parameter = arguments_.size(), .rows = {}});
    arguments_.emplace_back(type, Dims{0});
  }
  Output& output = outputs_.at(type);
  writer_.store(output.tensor, {output.rows.size(), span_}, result, {.border = Border::unchecked});
  output.rows.push_back({std::move(name), std::move(expected), tolerance});
}

void Bundle::check(bool wide) {
  for (const auto& [type, output] : outputs_) {
    arguments_[output.parameter] = Array(type, {std::ssize(output.rows), size_});
  }
  const Program program =
      fixture_->build(writer_.finish(), {.wide = wide, .allow_stack = true, .allow_spills = true});
  fixture_->run(program, std::vector<Passed>(arguments_.begin(), arguments_.end()));
  for (const auto& [type, output] : outputs_) {
    std::int64_t next = 0;
    for (const Check& row : output.rows) {
      Array actual(type, {size_});
      for (std::int64_t i = 0; i < size_; ++i) actual.set_bits(i, arguments_[output.parameter].bits(next++));
      EXPECT_TRUE(near(actual, row.expected, row.tolerance)) << row.name;
    }
  }
}

Expected repeating(std::vector<Number> values) {
  return [values = std::move(values)](std::int64_t i) { return values[i % std::ssize(values)]; };
}

std::vector<Number> awkward_values(DType type) {
  if (is_float(type)) {
    const Number subnormal = Number::from_bits(type, 3);
    return {0.0,          -0.0,     1,         -1,
            0.1,          -0.5,     2,         2.5,
            -3,           7.25,     subnormal, highest(type),
            lowest(type), infinity, -infinity, std::numeric_limits<double>::quiet_NaN()};
  }
  const std::uint64_t width = 8ULL * size_of(type);
  const std::uint64_t top = std::uint64_t{1} << (width - 1);
  const std::array<std::uint64_t, 16> patterns{0,
                                               1,
                                               2,
                                               5,
                                               48,
                                               width - 1,
                                               width,
                                               ~0ULL,
                                               ~1ULL,
                                               ~6ULL,
                                               ~35ULL,
                                               top,
                                               top + 1,
                                               top - 1,
                                               0x9E3779B97F4A7C15,
                                               0x61C8864680B583EB};
  std::vector<Number> values;
  values.reserve(patterns.size());
  for (const std::uint64_t bits : patterns)
    values.push_back(Number::from_bits(type, type == boolean ? bits & 1 : bits));
  return values;
}

std::array<Array, 2> awkward_pairs(DType type) {
  const std::vector<Number> values = awkward_values(type);
  const std::int64_t count = std::ssize(values);
  return {Array::from(type, {awkward_pair_count}, [&](std::int64_t i) { return values[i / count]; }),
          Array::from(type, {awkward_pair_count}, [&](std::int64_t i) { return values[i % count]; })};
}

}  // namespace ckw::test
