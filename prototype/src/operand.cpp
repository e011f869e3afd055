#include "operand.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ckw/graph/functions.h"
#include "fault.h"
#include "file/mapping.h"

namespace ckw::onnx {
namespace {

Known decoded(const file::Tensor& tensor) {
  Known known{tensor.dims, {}};
  const std::size_t size = size_of(tensor.dtype);
  for (std::size_t offset = 0; offset < tensor.bytes.data.size(); offset += size) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &tensor.bytes.data[offset], size);
    const Number number = Number::from_bits(tensor.dtype, bits);
    known.elements.push_back(is_float(tensor.dtype) ? Scalar(number.real()) : Scalar(Dim(number.integer())));
  }
  return known;
}

bool is_constant(const Scalar& element) {
  const Dim* dim = std::get_if<Dim>(&element);
  return dim == nullptr || dim->as_constant();
}

Value constant_of(const Graph& graph, DType dtype, const Known& known) {
  const std::size_t size = size_of(dtype);
  std::vector<std::byte> bytes(known.elements.size() * size);
  for (std::size_t i = 0; i < known.elements.size(); ++i) {
    const Scalar& element = known.elements[i];
    const std::uint64_t bits = is_float(dtype) ? Number(std::get<double>(element)).to_bits(dtype)
                                               : *std::get<Dim>(element).as_constant();
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return graph.constant(dtype, known.dims, graph::Bytes::from(std::move(bytes)));
}

Value value_of(const Graph& graph, DType dtype, const Known& known) {
  if (std::ranges::all_of(known.elements, is_constant)) return constant_of(graph, dtype, known);
  Values parts;
  for (const Scalar& element : known.elements) {
    parts.push_back(reshape(scalar_of(graph, std::get<Dim>(element), dtype), {1}));
  }
  return reshape(parts.size() == 1 ? parts[0] : concat(parts, 0), {known.dims.begin(), known.dims.end()});
}

}  // namespace

const Scalar& Known::at(const Integers& index) const {
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= dims[axis]) {
      invalid("the index {} is outside an axis of size {}", index[axis], dims[axis]);
    }
    flat = flat * dims[axis] + index[axis];
  }
  return elements[flat];
}

std::optional<Integers> small_dims(const Dims& shape) {
  if (shape.size() > max_tensor_rank) return {};
  Integers dims;
  std::int64_t count = 1;
  for (const Dim& dim : shape) {
    const std::int64_t size = dim.as_constant().value_or(-1);
    if (size < 0 || size > max_known_elements || count * size > max_known_elements) return {};
    count *= size;
    dims.push_back(size);
  }
  return dims;
}

Known tabulate(const Integers& dims, const std::function<Scalar(Integers)>& element_at) {
  std::int64_t count = 1;
  for (const std::int64_t dim : dims) count *= dim;
  Known known{dims, {}};
  Integers index(dims.size());
  for (std::int64_t flat = 0; flat < count; ++flat) {
    known.elements.push_back(element_at(index));
    for (std::size_t axis = dims.size(); axis-- > 0;) {
      index[axis] = (index[axis] + 1) % dims[axis];
      if (index[axis] != 0) break;
    }
  }
  return known;
}

Operand::Operand(Value value) : state_(std::make_shared<State>(State{value.dtype(), value.shape()})) {
  state_->value = std::move(value);
}

Operand::Operand(DType dtype, Known known)
    : state_(std::make_shared<State>(State{dtype, {known.dims.begin(), known.dims.end()}})) {
  state_->known = std::move(known);
}

Operand::Operand(const file::Tensor& tensor)
    : state_(std::make_shared<State>(State{tensor.dtype, {tensor.dims.begin(), tensor.dims.end()}})) {
  if (!tensor.missing.empty()) unsupported("{}", tensor.missing);
  if (bit_size(tensor.dtype) >= 8 && small_dims(shape())) state_->known = decoded(tensor);
  state_->stored = tensor;
}

Value Operand::value(const Graph& graph) const {
  if (state_->value) return *state_->value;
  if (const auto& stored = state_->stored) {
    const graph::Bytes bytes = stored->mapped ? file::borrow(stored->bytes) : stored->bytes;
    state_->value = graph.constant(dtype(), stored->dims, bytes);
  } else {
    state_->value = value_of(graph, dtype(), *known());
  }
  name(state_->name);
  return *state_->value;
}

void Operand::name(std::string_view name) const {
  if (state_->name.empty()) state_->name = std::string(name);
  if (state_->value && !name.empty() && state_->value->name().empty()) state_->value->named(name);
}

Value scalar_of(const Graph& graph, const Dim& dim, DType dtype) {
  if (const auto constant = dim.as_constant()) return graph.scalar(dtype, *constant);
  const Value whole = graph.node("dim", {}, {{"value", dim}});
  return dtype == i64 ? whole : cast(whole, dtype);
}

}  // namespace ckw::onnx
