#include "call.h"

#include <algorithm>

namespace ckw::onnx {

bool Call::wants(int output) const { return output < output_count() && !node_->outputs[output].empty(); }

const Operand& Call::operand(int input) {
  if (!has_input(input)) invalid("input {} is missing", input);
  inputs_read_[input] = true;
  return *inputs_[input];
}

Values Call::values(int required, std::optional<int> optional) {
  Values result;
  for (int input = 0; input < required; ++input) result.push_back(value(input));
  if (optional && has_input(*optional)) result.push_back(value(*optional));
  return result;
}

void Call::ignore(int input) {
  if (has_input(input)) inputs_read_[input] = true;
}

const Known& Call::known(int input) {
  const Known* known = operand(input).known();
  if (known == nullptr)
    unsupported("input {} that comes from data, or from float arithmetic on named dims", input);
  return *known;
}

Dims Call::dims(int input) {
  if (is_float(operand(input).dtype())) invalid("input {} must hold integers", input);
  Dims result;
  for (const Scalar& element : known(input).elements) result.push_back(std::get<Dim>(element));
  return result;
}

Integers Call::integers(int input) { return fixed(dims(input), fmt::format("a value of input {}", input)); }

std::vector<double> Call::reals(int input) {
  if (!is_float(operand(input).dtype())) invalid("input {} must hold floats", input);
  std::vector<double> result;
  for (const Scalar& element : known(input).elements) result.push_back(std::get<double>(element));
  return result;
}

Dim Call::dim(int input) {
  const Dims all = dims(input);
  if (all.size() != 1) invalid("input {} must have one element, not {}", input, all.size());
  return all[0];
}

std::int64_t Call::integer(int input) { return fixed(dim(input), fmt::format("a value of input {}", input)); }

double Call::real(int input) {
  const std::vector<double> all = reals(input);
  if (all.size() != 1) invalid("input {} must have one element, not {}", input, all.size());
  return all[0];
}

const file::Attribute& Call::attribute(std::string_view name) {
  const auto found = node_->attributes.find(name);
  if (found == node_->attributes.end()) invalid("the attribute '{}' is missing", name);
  attributes_read_.emplace(name);
  return found->second;
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> usual) {
  return usual && !has(name) ? *usual : get<std::int64_t>(name);
}

bool Call::flag(std::string_view name, bool usual) {
  const std::int64_t given = integer(name, usual ? 1 : 0);
  if (given != 0 && given != 1) unsupported("{} = {}", name, given);
  return given == 1;
}

double Call::real(std::string_view name, double usual) { return has(name) ? get<double>(name) : usual; }

Integers Call::integers(std::string_view name, std::optional<Integers> usual) {
  return usual && !has(name) ? *std::move(usual) : get<Integers>(name);
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  if (!has(name)) return *choices.begin();
  const auto& given = get<std::string>(name);
  if (std::ranges::find(choices, given) == choices.end()) unsupported("{} = '{}'", name, given);
  return given;
}

void Call::expect(std::string_view name, std::int64_t usual) {
  if (const std::int64_t given = integer(name, usual); given != usual) unsupported("{} = {}", name, given);
}

void Call::ignore(std::string_view name) { attributes_read_.emplace(name); }

std::optional<Dims> Call::list(std::string_view name, std::int64_t input_since, int input) {
  if (opset() >= input_since) return has_input(input) ? std::optional(dims(input)) : std::nullopt;
  if (!has(name)) return {};
  const Integers given = integers(name);
  return Dims(given.begin(), given.end());
}

void Call::finish() const {
  for (const auto& [name, attribute] : node_->attributes) {
    if (!attributes_read_.contains(name)) unsupported("the attribute '{}'", name);
  }
  for (int input = 0; input < input_count(); ++input) {
    if (has_input(input) && !inputs_read_[input]) unsupported("input {}", input);
  }
}

std::int64_t fixed(const Dim& dim, std::string_view what) {
  if (!dim.as_constant()) unsupported("{} that depends on named dims ({}): fix them", what, to_string(dim));
  return *dim.as_constant();
}

Integers fixed(const Dims& dims, std::string_view what) {
  Integers result;
  for (const Dim& dim : dims) result.push_back(fixed(dim, what));
  return result;
}

int axis_in(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) invalid("there is no axis {} in a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> axes_in(const Dims& axes, int rank) {
  std::vector<int> result;
  for (const std::int64_t given : fixed(axes, "an axis")) {
    const int axis = axis_in(given, rank);
    if (std::ranges::count(result, axis) > 0) invalid("axis {} is listed twice", axis);
    result.push_back(axis);
  }
  return result;
}

}  // namespace ckw::onnx
