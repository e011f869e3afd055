#include "support/probe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <stdexcept>

namespace ckw::test {
namespace {

int threads_to_try(const Rig& rig) {
  if (rig.name == "emu_sm75" || rig.name == "oclgrind_gpu") return 48;
  return rig.name == "emu_sm80" ? 128 : 0;
}

bool tries_wide_form(const Rig& rig) { return rig.name == "emu_sm80" || rig.name == "oclgrind_cpu"; }

Array array_of(DType dtype, const Dims& dims, const std::vector<double>& values) {
  return Array::from(dtype, dims, [&](std::int64_t flat) { return values[flat]; });
}

auto maker(const Formula& values) {
  return [values](DType dtype, const Dims& dims) { return array_of(dtype, dims, values.over(dims)); };
}

}  // namespace

Formula::Formula(double value) : at_([value](std::int64_t, const std::array<int, 4>&) { return value; }) {}

Formula::Formula(std::initializer_list<double> values)
    : at_([list = std::vector(values)](std::int64_t flat, const std::array<int, 4>&) {
        return list.at(flat);
      }) {}

std::vector<double> Formula::over(const Dims& dims) const {
  std::vector<double> values(TensorDesc(f64, dims).elements());
  std::array<int, 4> indices{};
  for (std::int64_t flat = 0; flat < std::ssize(values); ++flat) {
    values[flat] = at_(flat, indices);
    for (auto axis = std::ssize(dims) - 1; axis >= 0 && ++indices.at(axis) == dims[axis]; --axis)
      indices[axis] = 0;
  }
  return values;
}

double Input::operator()(int i, int j, int k, int l) const {
  const std::array indices{i, j, k, l};
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < data_->dims.size(); ++axis) {
    if (indices.at(axis) < 0 || indices[axis] >= data_->dims[axis])
      throw std::out_of_range("the reference reads outside an input");
    flat = flat * data_->dims[axis] + indices[axis];
  }
  return data_->values[flat];
}

Probe::Probe(OnDevice& test, ProbeOptions options)
    : KernelWriter("probe", test.target(),
                   {.threads = options.threads.value_or(threads_to_try(OnDevice::GetParam())),
                    .scope = options.scope}),
      test_(test),
      options_(std::move(options)) {}

Input Probe::add(Parameter::Kind kind, Entry entry) {
  TensorSpec& spec = entry.spec.value();
  for (Extent& dim : spec.dims) {
    if (options_.fixed.contains(dim.name)) dim = options_.fixed.at(dim.name);
  }
  const Tensor tensor = kind == Parameter::Kind::input    ? input(entry.name, spec)
                        : kind == Parameter::Kind::output ? output(entry.name, spec)
                                                          : inout(entry.name, spec);
  entry.tensor = tensor.handle().id;
  return {tensor, entries_.emplace_back(std::move(entry)).data};
}

Input Probe::given(std::string_view name, const TensorSpec& spec, int low, int high) {
  const auto make = [=, this](DType dtype, const Dims& dims) {
    return test_.integers(dtype, dims, low, high);
  };
  return add(Parameter::Kind::input, {.name = std::string(name), .spec = spec, .make = make});
}

Input Probe::given(std::string_view name, const TensorSpec& spec, const Formula& values) {
  return add(Parameter::Kind::input, {.name = std::string(name), .spec = spec, .make = maker(values)});
}

Tile Probe::given(const std::string& name, DType dtype) {
  entries_.push_back({.name = name});
  return scalar(name, dtype);
}

Tensor Probe::expect(std::string_view name, const TensorSpec& spec, const Formula& after,
                     const Tolerance& tolerance, Where where) {
  return add(
      Parameter::Kind::output,
      {.name = std::string(name), .spec = spec, .after = after, .tolerance = tolerance, .where = where});
}

Tensor Probe::expect_change(std::string_view name, const TensorSpec& spec, const Formula& before,
                            const Formula& after, Where where) {
  return add(
      Parameter::Kind::inout,
      {.name = std::string(name), .spec = spec, .make = maker(before), .after = after, .where = where});
}

Tensor Probe::keep(std::string_view name, const TensorSpec& spec) {
  return add(Parameter::Kind::output, {.name = std::string(name), .spec = spec});
}

Array Probe::prepare(const Entry& entry) const {
  Dims dims;
  for (const Extent& dim : entry.spec->dims) dims.push_back(dim.value ? *dim.value : size(dim.name));
  entry.data->dims = dims;
  if (!entry.make) return {entry.spec->dtype, dims};
  Array array = entry.make(entry.spec->dtype, dims);
  entry.data->values = array.values();
  return array;
}

void Probe::compare(const Entry& entry, Array actual) const {
  std::vector<double> expected = entry.after->over(actual.dims());
  for (std::int64_t flat = 0; flat < actual.size(); ++flat) {
    if (expected[flat] != untouched || !actual.is_poison(flat)) continue;
    expected[flat] = 0;
    actual.set(flat, 0);
  }
  const testing::AssertionResult same = near(actual, expected, entry.tolerance);
  if (same) return;
  ADD_FAILURE_AT(entry.where.file_name(), static_cast<int>(entry.where.line()))
      << fmt::format("{}, with {}: {}", entry.name, sizes_, same.message());
}

void Probe::check(const Sizes& sizes, Where where) {
  if (!program_) {
    Kernel finished = finish(where);
    BuildOptions build = options_.build;
    if (tries_wide_form(OnDevice::GetParam()) && !finished.wide_source.empty()) {
      // Its indices take twice the registers, and only tensors past 2 GiB pay for that.
      build.wide = build.allow_spills = true;
    }
    program_ = test_.build(std::move(finished), build, where);
  }
  sizes_ = options_.fixed;
  sizes_.insert(sizes.begin(), sizes.end());

  std::deque<Array> arrays;
  std::vector<Passed> arguments;
  for (const Entry& entry : entries_) {
    if (entry.spec) {
      arguments.emplace_back(arrays.emplace_back(prepare(entry)));
    } else {
      arguments.emplace_back(sizes_.at(entry.name));
    }
  }
  test_.run(*program_, arguments, where);
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.after) {
      compare(entry, *arguments[i].array);
    } else if (entry.spec && !entry.make) {
      entry.data->values = arguments[i].array->values();
    }
  }
}

std::vector<double> Probe::result(const Tensor& tensor) const {
  return std::ranges::find(entries_, tensor.handle().id, &Entry::tensor)->data->values;
}

double sum_over(int begin, int end, const std::function<double(int)>& term) {
  double total = 0;
  for (int i = begin; i < end; ++i) total += term(i);
  return total;
}

}  // namespace ckw::test
