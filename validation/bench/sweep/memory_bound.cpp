// The sweep's operators that memory limits. Each runs beside a copy that moves as many bytes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "bench/common.h"
#include "bench/groups.h"
#include "bench/sweep/sweep.h"
#include "ckw/ckw.h"

namespace ckw::bench {
namespace {

/// What each case reads and writes, to within a row.
constexpr std::int64_t traffic_bytes = std::int64_t{112} << 20;
/// Inputs repeat after this many elements, a prime, since converting all of one would take longer than timing
/// it.
constexpr std::int64_t period = 250'007;

using Line = std::vector<double>;

/// How the result's lines come from x's.
enum class Mapping : std::uint8_t { rows, row_totals, column_totals, transposed };

struct Operator {
  const char* name;
  Mapping mapping;
  std::function<void(KernelWriter&, const ops::Domain&, const ops::Source&, const ops::Sink&)> write;
  /// The result for one row of x, or for one column.
  std::function<Line(Line)> reference;
};

double sum_of(const Line& line) { return std::accumulate(line.begin(), line.end(), 0.0); }

template <typename Function>
Line each(Line line, const Function& function) {
  std::ranges::transform(line, line.begin(), function);
  return line;
}

Operator elementwise(const char* name, Tile (*function)(const Operand&), double (*reference)(double)) {
  return {name, Mapping::rows,
          [=](KernelWriter& w, const ops::Domain& all, const ops::Source& x, const ops::Sink& y) {
            ops::map(w, all, [&](const Position& at) { return function(x(at)); }, y);
          },
          [=](Line line) { return each(std::move(line), reference); }};
}

Operator reduction(const char* name, ops::Reduction kind, int axis, double (*reference)(const Line&)) {
  return {name, axis == 1 ? Mapping::row_totals : Mapping::column_totals,
          [=](KernelWriter& w, const ops::Domain& all, const ops::Source& x, const ops::Sink& y) {
            ops::reduce(w, kind, all, {axis}, x, y);
          },
          [=](const Line& line) { return Line{reference(line)}; }};
}

double mean_of(const Line& line) { return sum_of(line) / static_cast<double>(line.size()); }

Line log_softmax(const Line& line) {
  const double total = std::log(sum_of(each(line, [](double x) { return std::exp(x); })));
  return each(line, [&](double x) { return x - total; });
}

Line rms_norm(const Line& line) {
  const double root = std::sqrt(mean_of(each(line, [](double x) { return x * x; })) + 1e-5);
  return each(line, [&](double x) { return x / root; });
}

std::vector<Operator> elementwise_operators() {
  return {
      elementwise("relu", ops::relu, [](double x) { return std::max(x, 0.0); }),
      elementwise("exp", exp, [](double x) { return std::exp(x); }),
      elementwise("gelu", ops::gelu, [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }),
      elementwise("silu", ops::silu, [](double x) { return x / (1 + std::exp(-x)); }),
      {"transpose", Mapping::transposed,
       [](KernelWriter& w, const auto& all, const auto& x, const auto& y) {
         ops::transpose(w, all, {1, 0}, x, y);
       },
       [](Line line) { return line; }}};
}

std::vector<Operator> row_operators() {
  return {
      {"softmax", Mapping::rows, [](KernelWriter& w, const auto&... rest) { ops::softmax(w, rest...); },
       [](const Line& line) { return each(log_softmax(line), [](double x) { return std::exp(x); }); }},
      {"log_softmax", Mapping::rows,
       [](KernelWriter& w, const auto&... rest) { ops::log_softmax(w, rest...); }, log_softmax},
      {"layer_norm", Mapping::rows,
       [](KernelWriter& w, const auto& all, const auto&... rest) { ops::layer_norm(w, all, {1}, rest...); },
       [](const Line& line) {
         return rms_norm(each(line, [mean = mean_of(line)](double x) { return x - mean; }));
       }},
      {"rms_norm", Mapping::rows,
       [](KernelWriter& w, const auto& all, const auto&... rest) { ops::rms_norm(w, all, {1}, rest...); },
       rms_norm},
      {"cumsum", Mapping::rows, [](KernelWriter& w, const auto&... rest) { ops::cumsum(w, rest...); },
       [](Line line) {
         std::partial_sum(line.begin(), line.end(), line.begin());
         return line;
       }}};
}

std::vector<Operator> reductions() {
  return {
      reduction("row mean", ops::Reduction::mean, 1, mean_of),
      reduction("column mean", ops::Reduction::mean, 0, mean_of),
      reduction("row max", ops::Reduction::max, 1, [](const Line& line) { return std::ranges::max(line); }),
      {"argmax", Mapping::row_totals,
       [](KernelWriter& w, const auto& all, const auto& x, const ops::Sink& y) {
         ops::argmax(w, all, x, [&](const Position& at, const Tile& place) { y(at, cast(place, f32)); });
       },
       [](const Line& line) {
         return Line{static_cast<double>(std::ranges::max_element(line) - line.begin())};
       }}};
}

bool reduces(const Operator& op) {
  return op.mapping == Mapping::row_totals || op.mapping == Mapping::column_totals;
}

struct MatrixCase {
  Operator op;
  std::int64_t rows;
  std::int64_t columns;
  /// Of x, and of a result of its size.
  DType dtype;
  Form form;

  [[nodiscard]] std::vector<std::int64_t> result_dims() const {
    if (op.mapping == Mapping::transposed) return {columns, rows};
    return {op.mapping == Mapping::column_totals ? 1 : rows, op.mapping == Mapping::row_totals ? 1 : columns};
  }
};

/// Fills all of a tensor's buffer with `values`, again and again, and gives them as its type holds them.
std::vector<float> fill(const Device& device, const TensorView& tensor, const std::vector<float>& values) {
  const TensorView once = device.tensor(tensor.desc.dtype(), {std::ssize(values)}, values);
  std::vector<std::byte> bytes(once.buffer.size());
  once.buffer.read(bytes);
  for (std::int64_t start = 0; start < tensor.buffer.size(); start += std::ssize(bytes))
    tensor.buffer.write(std::span(bytes).first(std::min(std::ssize(bytes), tensor.buffer.size() - start)),
                        start);
  return once.download<float>();
}

/// Checks the first and the last row of the result and a few between, or a few of the totals of columns.
void check_lines(const MatrixCase& item, const std::vector<float>& values, const TensorView& y) {
  const bool down = item.op.mapping == Mapping::column_totals || item.op.mapping == Mapping::transposed;
  const std::int64_t lines = down ? item.columns : item.rows;
  const std::int64_t pitch = item.columns + item.form.gap;
  for (int eighth = 0; eighth <= 8; ++eighth) {
    const std::int64_t number = (lines - 1) * eighth / 8;
    Line line(down ? item.rows : item.columns);
    for (std::int64_t i = 0; i < std::ssize(line); ++i)
      line[i] = values[(item.form.offset + (down ? (i * pitch) + number : (number * pitch) + i)) % period];
    const Line expected = item.op.reference(std::move(line));
    const double largest = std::ranges::max(each(expected, [](double x) { return std::abs(x); }));
    const int axis = item.op.mapping == Mapping::column_totals ? 1 : 0;
    check_close(
        y.slice(axis, number, number + 1).download<float>(), [&](std::int64_t i) { return expected[i]; },
        1e-7 + (largest * (y.desc.dtype() == f32 ? 1e-4 : 1e-2)));
  }
}

Contender matrix_contender(const char* name, const Device& device, const MatrixCase& item) {
  const TensorView x = device.tensor(item.form.desc(item.dtype, {item.rows, item.columns}));
  const TensorView y = device.tensor(reduces(item.op) ? f32 : item.dtype, item.result_dims());
  fill(device, y, std::vector<float>(period, NAN));
  TensorSpec result = Form{.run_time = item.form.run_time}.spec(y, "rows", "columns");
  if (item.op.mapping == Mapping::transposed && item.form.run_time) std::swap(result.dims[0], result.dims[1]);
  if (reduces(item.op)) result.dims[item.op.mapping == Mapping::row_totals ? 1 : 0] = 1;
  KernelWriter w("sweep", device.target());
  const Tensor input = w.input("x", item.form.spec(x, "rows", "columns"));
  item.op.write(w, input, ops::from(w, input), ops::into(w, w.output("y", result)));
  Contender contender = kernel_contender(name, device, w.finish(), {x, y}, {}, 0);
  contender.check = [=, values = fill(device, x, random_floats(period, 1))] { check_lines(item, values, y); };
  return contender;
}

/// `copies` is filled at its first use.
Contest matrix_contest(const Device& device, MatrixCase item, std::vector<Contender>& copies) {
  if (copies.empty()) copies = copy_contenders(device, traffic_bytes);
  Contest contest{{matrix_contender("ckw", device, item)}, traffic_bytes};
  std::ranges::copy(copies, std::back_inserter(contest.contenders));
  if (std::exchange(item.form.run_time, false))
    contest.contenders.push_back(matrix_contender(with_static_sizes, device, item));
  return contest;
}

Group group_of(Draw& draw, std::string name, const std::vector<Operator>& operators) {
  Group group{std::move(name), Unit::gigabytes, {}};
  const auto copies = std::make_shared<std::vector<Contender>>();
  for (const Operator& op : operators) {
    // Round, prime, and short or long rows.
    const std::array widths{draw.multiple(64, 128, 8192), draw.prime(100, 8192),
                            draw.one_in(2) ? draw.size(8, 64) : draw.size(20000, 200000)};
    for (const std::int64_t columns : widths) {
      const DType dtype = std::array{f16, bf16, f32}[draw.among({0, 1, 2, 2, 2, 2, 2, 2, 2, 2})];
      const std::int64_t row_bytes =
          (columns * size_of(dtype) * (reduces(op) ? 1 : 2)) + (op.mapping == Mapping::row_totals ? 4 : 0);
      const MatrixCase item{op, traffic_bytes / row_bytes, columns, dtype, draw.form()};
      group.cases.push_back(
          {fmt::format("{} {} {}x{}{}", op.name, to_string(dtype), item.rows, columns, item.form.suffix()),
           [=](const Device& device) { return matrix_contest(device, item, *copies); }});
    }
  }
  return group;
}

}  // namespace

std::vector<Group> draw_memory_bound(Draw& draw) {
  return {group_of(draw, "elementwise", elementwise_operators()), group_of(draw, "rows", row_operators()),
          group_of(draw, "reductions", reductions())};
}

}  // namespace ckw::bench
