#include "graph/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "graph/definitions.h"

namespace ckw::graph::test {
namespace {

template <typename T>
const T* given(const Call& call, const char* name) {
  const auto found = call.node.attributes.find(name);
  return found == call.node.attributes.end() ? nullptr : std::get_if<T>(&found->second.value);
}

Estimate decode(const Constant& constant) {
  const DType dtype = constant.value.dtype();
  const TensorDesc desc(dtype, evaluate(constant.value.shape(), {}));
  return tabulate(dtype, {desc.dims().begin(), desc.dims().end()}, [&](const Extents& index) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &constant.bytes.data[desc.offset_of(index)], std::min(size_of(dtype), 8));
    if (bit_size(dtype) == 4) bits = (bits >> (index.back() % 2 * 4)) & 0xF;
    const Number element = Number::from_bits(dtype, bits);
    if (element.type() == u64) return Bounded{static_cast<Real>(bits)};
    return Bounded{is_float(dtype) ? element.real() : static_cast<Real>(element.integer())};
  });
}

Definitions all_definitions() {
  Definitions all;
  for (const auto define : {define_elementwise, define_movement, define_rows, define_products}) define(all);
  return all;
}

}  // namespace

bool Call::flag(const char* name, bool usual) const {
  const bool* value = given<bool>(*this, name);
  return value != nullptr ? *value : usual;
}

std::int64_t Call::integer(const char* name, std::int64_t usual) const {
  if (const auto* dim_name = given<std::string>(*this, name)) return dims.at(*dim_name);
  const Dim* value = given<Dim>(*this, name);
  return value != nullptr ? evaluate(*value, dims) : usual;
}

double Call::real(const char* name, double usual) const {
  if (given<Dim>(*this, name) != nullptr) return static_cast<double>(integer(name));
  const auto* value = given<double>(*this, name);
  return value != nullptr ? *value : usual;
}

std::string Call::text(const char* name, const char* usual) const {
  const auto* value = given<std::string>(*this, name);
  return value != nullptr ? *value : usual;
}

Extents Call::list(const char* name, const Extents& usual) const {
  const Dims* value = given<Dims>(*this, name);
  return value != nullptr && !value->empty() ? evaluate(*value, dims) : usual;
}

int Call::axis(int usual) const {
  const auto axis = static_cast<int>(integer("axis", usual));
  return axis < 0 ? axis + inputs[0].rank() : axis;
}

const Bounded& Estimate::at(const Extents& index) const { return elements.at(flat_index(index, dims)); }

std::int64_t flat_index(const Extents& index, const Extents& dims) {
  const std::size_t skipped = index.size() - dims.size();
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1) flat = (flat * dims[axis]) + index[skipped + axis];
  }
  return flat;
}

std::int64_t count_of(const Extents& dims) {
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies());
}

void for_each_index(const Extents& dims, const std::function<void(const Extents&)>& visit) {
  Extents index(dims.size());
  for (std::int64_t left = count_of(dims); left > 0; --left) {
    visit(index);
    for (std::size_t axis = dims.size(); axis-- > 0;) {
      if (++index[axis] < dims[axis]) break;
      index[axis] = 0;
    }
  }
}

Estimate tabulate(DType dtype, const Extents& dims, const std::function<Bounded(const Extents&)>& element) {
  Estimate result{dtype, dims};
  for_each_index(dims, [&](const Extents& index) { result.elements.push_back(element(index)); });
  return result;
}

Extents broadcast_dims(const Estimates& operands) {
  Extents dims;
  for (const Estimate& operand : operands) {
    if (operand.dims.size() > dims.size()) dims.insert(dims.begin(), operand.dims.size() - dims.size(), 1);
    for (std::size_t back = 1; back <= operand.dims.size(); ++back) {
      std::int64_t& dim = dims[dims.size() - back];
      if (dim == 1) dim = operand.dims[operand.dims.size() - back];
    }
  }
  return dims;
}

Estimate with_dims(Estimate x, const Extents& dims) {
  if (count_of(dims) != count_of(x.dims)) throw std::logic_error("a reshape changes the number of elements");
  x.dims = dims;
  return x;
}

Estimate number(Real value) { return {f64, {}, {{value}}}; }

void Sum::add(const Bounded& term) {
  total_.value += term.value;
  total_.error += term.error;
  magnitude_ += std::abs(static_cast<double>(term.value));
  ++count_;
}

void Sum::add(const Bounded& a, const Bounded& b) {
  const auto scaled = [](double error, Real by) {
    return error == 0 ? 0 : error * std::abs(static_cast<double>(by));
  };
  const bool known = a.error < unknown && b.error < unknown;
  add({a.value * b.value,
       known ? scaled(a.error, b.value) + scaled(b.error, a.value) + (a.error * b.error) : unknown});
}

Bounded Sum::total(DType dtype, double relative) const {
  if (!std::isfinite(total_.value)) return total_;
  // The roundings have either sign. Their worst case, of count_ roundoffs, would hide a missing term.
  const double rounding = (4 + std::sqrt(count_)) * roundoff(compute_type(dtype));
  return held_as({total_.value, total_.error + ((rounding + relative) * magnitude_)}, dtype);
}

Bounded extreme(const std::vector<Bounded>& line, DType dtype, bool greatest) {
  Bounded best{converted(greatest ? -HUGE_VALL : HUGE_VALL, dtype)};
  for (const Bounded& x : line) {
    if (std::isnan(x.value) || (greatest ? x.value > best.value : x.value < best.value)) best.value = x.value;
    best.error = std::max(best.error, x.error);
  }
  return best;
}

std::int64_t evaluate(const Dim& dim, const DimValues& dims) {
  using enum Dim::Form::Op;
  const Dim::Form form = dim.form();
  if (form.op == constant) return form.constant;
  if (form.op == name) return dims.at(form.name);
  const std::int64_t a = evaluate(form.operands.at(0), dims);
  const std::int64_t b = evaluate(form.operands.at(1), dims);
  switch (form.op) {
    case add: return a + b;
    case mul: return a * b;
    case div: return b == 0 ? 0 : a / b;
    case min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

Extents evaluate(const Dims& shape, const DimValues& dims) {
  Extents extents;
  for (const Dim& dim : shape) extents.push_back(evaluate(dim, dims));
  return extents;
}

std::vector<Estimate> evaluate(const Graph& graph, const std::vector<Estimate>& inputs, const DimValues& dims,
                               const HostFunctions& functions) {
  static const Definitions definitions = all_definitions();
  std::map<int, Estimate> values;
  for (std::size_t i = 0; const Port& port : graph.inputs()) values[port.value.id()] = inputs.at(i++);
  for (const Constant& constant : graph.constants()) values[constant.value.id()] = decode(constant);

  for (const Node& node : graph.nodes()) {
    Call call{node, dims, {}, node.outputs.at(0).dtype()};
    for (const Value& input : node.inputs) call.inputs.push_back(values.at(input.id()));
    Estimates results = node.is_user_function
                            ? Estimates{compute(functions.at(node.op), call.dtype, call.inputs)}
                            : definitions.at(node.op)(call);
    for (std::size_t i = 0; const Value& output : node.outputs) {
      if (results.at(i).dims != evaluate(output.shape(), dims) || results[i].dtype != output.dtype())
        throw std::logic_error(node.op + " is wrongly inferred to give " + to_string(output.shape()));
      values[output.id()] = std::move(results[i++]);
    }
  }

  Estimates outputs;
  for (const Port& port : graph.outputs()) outputs.push_back(values.at(port.value.id()));
  return outputs;
}

}  // namespace ckw::graph::test
