// Einsum, as matrix products from left to right.
#include <algorithm>
#include <iterator>
#include <string>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

/// A letter for each axis. The axes of an ellipsis get the codes 1, 2 and so on, from the last one back.
using Labels = std::string;

struct Factor {
  Value value;
  Labels labels;

  Dims dims(const Labels& some) const {
    Dims result;
    for (const char label : some) result.push_back(value.dim(static_cast<int>(labels.find(label))));
    return result;
  }

  Value arranged(const Labels& order) const {
    std::vector<int> axes;
    for (const char label : order) axes.push_back(static_cast<int>(labels.find(label)));
    return order == labels ? value : transpose(value, axes);
  }
};

Labels among(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return (others.find(label) != Labels::npos) != wanted; });
  return labels;
}

Labels distinct(const Labels& labels) {
  Labels result;
  for (const char label : labels) result += among({label}, result, false);
  return result;
}

Labels ellipsis_labels(int count) {
  Labels labels;
  for (int code = count; code > 0; --code) labels += static_cast<char>(code);
  return labels;
}

Labels parsed(std::string term, int ellipsis_axes) {
  const std::size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (!std::ranges::all_of(term, is_letter)) invalid("the equation has the term '{}'", term);
  return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels(ellipsis_axes));
}

/// Takes the diagonal where a label repeats.
Factor factor_of(const Value& x, const std::string& term) {
  Factor given{x, parsed(term, x.rank() + 3 - static_cast<int>(term.size()))};
  if (std::ssize(given.labels) != x.rank()) invalid("the term '{}' does not suit rank {}", term, x.rank());
  const Labels labels = distinct(given.labels);
  if (labels == given.labels) return given;
  Values indices;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int place = static_cast<int>(labels.find(given.labels[axis]));
    indices.push_back(positions(x.graph(), x.dim(axis), place, static_cast<int>(labels.size())));
  }
  return {indexed(x, indices), labels};
}

Factor summed_to(const Factor& x, const Labels& kept) {
  std::vector<int> axes;
  for (const char label : among(x.labels, kept, false))
    axes.push_back(static_cast<int>(x.labels.find(label)));
  if (axes.empty()) return x;
  return {graph::call("reduce_sum", {x.value}, {{"axes", axes}, {"keep_axes", false}}),
          among(x.labels, kept)};
}

Factor multiplied(const Factor& a, const Factor& b, const Labels& kept) {
  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, kept);
  const Labels inner = among(shared, kept, false);
  const Labels rows = among(a.labels, shared, false);
  const Labels columns = among(b.labels, shared, false);
  const auto matrices = [&](const Factor& x, const Labels& first, const Labels& second) {
    return reshape(x.arranged(batch + first + second),
                   joined(x.dims(batch), {product(x.dims(first)), product(x.dims(second))}));
  };
  const Value left = matrices(a, rows, inner);
  const Value y = as(matmul(left, matrices(b, inner, columns)), left.dtype());
  const Dims shape = joined(joined(dims_between(y.shape(), 0, y.rank() - 2), a.dims(rows)), b.dims(columns));
  return {reshape(y, shape), batch + rows + columns};
}

/// With no term for it, the result has the ellipsis, and then the letters that occur once, in order.
Labels result_labels(const std::string& equation, const Labels& all) {
  const auto ellipsis_axes = static_cast<int>(among(ellipsis_labels(max_tensor_rank), all).size());
  const std::size_t arrow = equation.find("->");
  std::string term = arrow == std::string::npos ? "" : equation.substr(arrow + 2);
  if (arrow == std::string::npos) {
    std::ranges::copy_if(equation, std::back_inserter(term),
                         [&](char c) { return c != ',' && std::ranges::count(equation, c) == 1; });
    std::ranges::sort(term);
    term.insert(0, "...");
  }
  const Labels labels = parsed(term, ellipsis_axes);
  if (among(distinct(labels), all) != labels) invalid("the equation has the result '{}'", term);
  return labels;
}

}  // namespace

Results einsum(Call& node) {
  constexpr int most_factors = 256;
  if (node.input_count() > most_factors) unsupported("more than {} inputs", most_factors);
  std::string equation = node.get<std::string>("equation");
  std::erase(equation, ' ');
  std::string terms = equation.substr(0, equation.find("->")) + ",";
  if (std::ranges::count(terms, ',') != node.input_count())
    invalid("the equation needs a term for each input");
  std::vector<Factor> factors;
  Labels all;
  for (int input = 0; input < node.input_count(); ++input) {
    require_same_type(node.operand(0), node.operand(input));
    factors.push_back(factor_of(node.value(input), terms.substr(0, terms.find(','))));
    terms.erase(0, terms.find(',') + 1);
    all += factors.back().labels;
  }
  const Labels result = result_labels(equation, all);
  Factor y = factors[0];
  for (std::size_t next = 1; next < factors.size(); ++next) {
    Labels kept = result;
    for (std::size_t later = next + 1; later < factors.size(); ++later) kept += factors[later].labels;
    const Factor left = summed_to(y, kept + factors[next].labels);
    y = multiplied(left, summed_to(factors[next], kept + left.labels), kept);
  }
  return summed_to(y, result).arranged(result);
}

}  // namespace ckw::onnx
