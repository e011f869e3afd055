#include "graph/fixture.h"

#include <fmt/ranges.h>

#include <cmath>
#include <deque>

#include "ckw/layout.h"
#include "support/guarded.h"
#include "support/indices.h"

namespace ckw::graph::test {
namespace {

using ckw::test::Guarded;

Real element_of(const Array& array, std::int64_t flat) {
  const Number number = array.number(flat);
  if (number.type() == u64) return static_cast<Real>(array.bits(flat));
  return is_float(array.dtype()) ? number.real() : static_cast<Real>(number.integer());
}

bool is_within(const Array& array, std::int64_t flat, const Bounded& expected) {
  if (size_of(array.dtype()) > 1 && is_float(array.dtype()) && array.is_poison(flat)) return false;
  if (array.dtype() == boolean && array.bits(flat) > 1) return false;
  if (expected.error == unknown) return true;
  const Real got = element_of(array, flat);
  if (std::isnan(expected.value)) return std::isnan(got);
  return got == expected.value || std::abs(got - expected.value) <= expected.error;
}

}  // namespace

Array to_array(const Estimate& tensor, const std::string& layout) {
  const Array array = Array::from(tensor.dtype, tensor.dims, [&](std::int64_t flat) {
    return number_of(tensor.elements[flat].value, tensor.dtype);
  });
  if (!layout.empty()) return array.in_layout(layout);
  // That clears the spare half of a byte.
  return bit_size(tensor.dtype) == 4 ? array.laid_out(array.desc()) : array;
}

testing::AssertionResult agrees(const Array& actual, const Estimate& expected) {
  std::int64_t wrong = 0;
  std::string shown;
  for (std::int64_t flat = 0; flat < std::ssize(expected.elements); ++flat) {
    const Bounded& wanted = expected.elements[flat];
    if (is_within(actual, flat, wanted) || ++wrong > 4) continue;
    shown +=
        fmt::format("\n  {} is {}{}, expected {} within {:.2}", ckw::test::position_of(flat, expected.dims),
                    to_string(actual.number(flat)), actual.is_poison(flat) ? " (poison)" : "",
                    static_cast<double>(wanted.value), wanted.error);
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " elements of " << to_string(actual.desc())
                                     << " are wrong:" << shown;
}

Executable OnGraphs::compiled(const Graph& graph, const PlanOptions& options) const {
  return compile(graph, device(), {.target = target(), .plan = options});
}

std::string OnGraphs::run_once(const Executable& executable, const std::vector<Estimate>& inputs,
                               const std::vector<Estimate>& expected) const {
  const Plan& plan = executable.plan();
  const bool checks_bounds = GetParam().kind == Rig::Kind::oclgrind;
  std::deque<Guarded> guarded;
  std::vector<TensorView> given;
  given.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    given.push_back(
        guarded.emplace_back(device(), to_array(inputs[i], plan.inputs[i].layout), checks_bounds).view());

  std::vector<Array> results;
  std::vector<TensorView> taken;
  for (const Estimate& output : expected) {
    const std::string& layout = plan.outputs[results.size()].layout;
    results.emplace_back(layout.empty() ? TensorDesc(output.dtype, output.dims)
                                        : Layout(layout).desc(output.dtype, output.dims));
    taken.push_back(guarded.emplace_back(device(), results.back(), checks_bounds).view());
  }
  executable.run(given, taken);

  std::string faults;
  for (std::size_t i = 0; i < inputs.size(); ++i) faults += guarded[i].collect(nullptr);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    faults += guarded[inputs.size() + i].collect(&results[i]);
    const testing::AssertionResult verdict = agrees(results[i], expected[i]);
    if (!verdict) faults += fmt::format("{}: {}\n", plan.outputs[i].tensor.name, verdict.message());
  }
  return faults;
}

void OnGraphs::check(const Case& c, const std::vector<Executable>& executables) {
  for (const DimValues& dims : c.sizes) {
    const std::vector<Estimate> inputs = c.inputs(dims);
    const std::vector<Estimate> expected = c.outputs(dims);
    for (const Estimate& output : expected) weigh(output);
    for (const Executable& executable : executables) {
      std::string faults;
      try {
        faults = run_once(executable, inputs, expected);
      } catch (const Error& error) {
        faults = error.what();
      }
      ASSERT_TRUE(faults.empty()) << fmt::format("With the dims {}: {}\n{}\n{}", dims, faults,
                                                 to_statements(c.graph), explain(executable.plan()));
    }
  }
}

void OnGraphs::check(const Case& c, const PlanOptions& options) { check(c, {compiled(c.graph, options)}); }

void OnGraphs::weigh(const Estimate& expected) {
  if (expected.elements.empty()) return;
  const auto count = static_cast<double>(expected.elements.size());
  Real typical = 0;
  for (const Bounded& x : expected.elements)
    typical += std::isfinite(x.value) ? std::abs(x.value) / count : 0;
  for (const Bounded& x : expected.elements)
    loose_ += x.error > 1e-6 + (0.1 * std::fmax(typical, std::abs(x.value))) ? 1 / count : 0;
  ++outputs_;
}

void OnGraphs::TearDown() {
  EXPECT_LE(loose_, 0.1 * outputs_) << "too many elements may be off by more than a tenth of their size";
  OnDevice::TearDown();
}

}  // namespace ckw::graph::test
