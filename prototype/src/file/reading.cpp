// From ONNX's protobuf messages to plain data.
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <limits>
#include <span>

#include "fault.h"
#include "file/file.h"
#include "file/mapping.h"

namespace ckw::onnx {

// Codes are spelled as numbers, since the installed schema may be older than the model.
DType dtype_with_code(std::int64_t code) {
  static const std::map<std::int64_t, DType> types = {
      {1, f32},   {2, u8},      {3, i8},      {4, u16},  {5, i16},  {6, i32},
      {7, i64},   {9, boolean}, {10, f16},    {11, f64}, {12, u32}, {13, u64},
      {16, bf16}, {17, f8e4m3}, {19, f8e5m2}, {21, u4},  {22, i4}};
  if (const auto found = types.find(code); found != types.end()) return found->second;
  if (code == 8) unsupported("strings");
  if (code == 14 || code == 15) unsupported("complex numbers");
  unsupported("the element type with the code {}", code);
}

namespace file {
namespace {

namespace pb = ::ONNX_NAMESPACE;
using Span = std::span<const std::byte>;
using google::protobuf::internal::WireFormatLite;

static_assert(std::endian::native == std::endian::little, "tensors are used as the file has them");

/// `FunctionProto.attribute_proto`, which schemas before ONNX 1.14 lack.
constexpr int function_defaults_field = 11;
constexpr int max_objects = 3'000'000;

[[noreturn]] void damaged() { invalid("the file is truncated, damaged or not ONNX"); }

google::protobuf::io::CodedInputStream stream_of(Span bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) invalid("the file is past protobuf's limit of 2 GiB");
  return google::protobuf::io::CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
}

/// Two bytes of a file can become an object of hundreds, so the objects are counted before any is made.
void count_objects(google::protobuf::io::CodedInputStream& stream, const google::protobuf::Descriptor& type,
                   int& count) {
  while (const std::uint32_t tag = stream.ReadTag()) {
    const auto* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    const bool is_object = WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    if (is_object && ++count > max_objects) unsupported("more than {} messages and texts", max_objects);
    if (is_object && field != nullptr && field->message_type() != nullptr) {
      int size = 0;
      if (!stream.ReadVarintSizeAsInt(&size)) damaged();
      if (!stream.IncrementRecursionDepth())
        invalid("its messages are nested more than {} deep",
                google::protobuf::io::CodedInputStream::GetDefaultRecursionLimit());
      const auto outer = stream.PushLimit(size);
      count_objects(stream, *field->message_type(), count);
      if (!stream.DecrementRecursionDepthAndPopLimit(outer)) damaged();
    } else if (!WireFormatLite::SkipField(&stream, tag)) {
      damaged();
    }
  }
}

void check_size(Span bytes, const google::protobuf::Descriptor& type) {
  auto stream = stream_of(bytes);
  int count = 0;
  count_objects(stream, type, count);
}

/// Parses a message, but leaves one of its fields where it is, and gives each occurrence of that.
std::vector<Span> parse_without(int field, Span bytes, google::protobuf::MessageLite& message) {
  auto stream = stream_of(bytes);
  const auto position = [&] { return static_cast<std::size_t>(stream.CurrentPosition()); };
  std::vector<Span> left_out;
  std::string rest;
  for (std::size_t begin = 0; begin < bytes.size(); begin = position()) {
    const std::uint32_t tag = stream.ReadTag();
    if (tag == WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
      int size = 0;
      if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size)) damaged();
      left_out.push_back(bytes.subspan(position() - size, size));
    } else {
      if (!WireFormatLite::SkipField(&stream, tag)) damaged();
      rest.append(reinterpret_cast<const char*>(&bytes[begin]), position() - begin);
    }
  }
  if (!message.ParseFromString(rest)) damaged();
  return left_out;
}

std::uint64_t byte_size(DType dtype, const Integers& dims) {
  if (dims.size() > max_tensor_rank) unsupported("tensors of a rank above {}", max_tensor_rank);
  std::uint64_t bits = bit_size(dtype);
  for (const std::int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(bits, dim, &bits)) invalid("it has a dim of {}", dim);
  }
  // ONNX pairs nibbles across rows, and ckw within a row.
  if (bit_size(dtype) == 4 && (dims.empty() || (dims.size() > 1 && dims.back() % 2 != 0))) {
    unsupported("4-bit tensors whose rows have an odd length");
  }
  return bits / 8 + (bits % 8 != 0 ? 1 : 0);
}

/// The low `size` bytes of each.
template <typename T>
graph::Bytes packed(const google::protobuf::RepeatedField<T>& numbers, std::size_t size) {
  std::vector<std::byte> bytes(numbers.size() * size);
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * size], &numbers[i], size);
  return graph::Bytes::from(std::move(bytes));
}

graph::Bytes listed_bytes(const pb::TensorProto& proto, DType dtype) {
  const std::size_t size = size_of(dtype);
  switch (dtype) {
    case f32: return packed(proto.float_data(), size);
    case f64: return packed(proto.double_data(), size);
    case i64: return packed(proto.int64_data(), size);
    case u32:
    case u64: return packed(proto.uint64_data(), size);
    default: return packed(proto.int32_data(), size);
  }
}

std::uint64_t number_in(const std::string& text) {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) invalid("'{}' is no offset or length", text);
  return number;
}

std::string qualified(const std::string& domain, const std::string& name) {
  return domain.empty() || domain == "ai.onnx" ? name : domain + "." + name;
}

std::int64_t own_opset(const google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& imports) {
  for (const pb::OperatorSetIdProto& entry : imports) {
    if (qualified(entry.domain(), "").empty()) return entry.version();
  }
  return 0;
}

graph::Dims shape_of(const pb::TensorShapeProto& proto, const std::string& name) {
  graph::Dims shape;
  for (const auto& dim : proto.dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      shape.emplace_back(dim.dim_value());
    } else {
      shape.emplace_back(dim.dim_param().empty() ? fmt::format("{}_{}", name, shape.size())
                                                 : dim.dim_param());
    }
  }
  return shape;
}

Declaration declaration(const pb::ValueInfoProto& proto) {
  Declaration result{proto.name()};
  try {
    if (!proto.type().has_tensor_type()) unsupported("sequences, maps, optionals and sparse tensors");
    const auto& type = proto.type().tensor_type();
    result.dtype = dtype_with_code(type.elem_type());
    if (!type.has_shape()) unsupported("inputs of unknown rank");
    result.shape = shape_of(type.shape(), proto.name());
  } catch (const Missing& missing) {
    result.missing = missing.what();
  }
  return result;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : file_(map_file(path)), external_(path) {}

  Graph model() {
    check_size(file_.data, *pb::ModelProto::descriptor());
    pb::ModelProto proto;
    const std::vector<Span> graphs = parse_without(pb::ModelProto::kGraphFieldNumber, file_.data, proto);
    if (graphs.size() != 1 || proto.opset_import().empty()) damaged();
    opset_ = own_opset(proto.opset_import());

    pb::GraphProto main;
    std::map<std::string, Tensor> initializers;
    for (const Span bytes : parse_without(pb::GraphProto::kInitializerFieldNumber, graphs[0], main)) {
      auto [name, value] = tensor_in_place(bytes);
      if (!initializers.emplace(name, std::move(value)).second) invalid("'{}' has two initializers", name);
    }
    Graph result = graph(main, std::move(initializers));

    std::map<std::string, Function> functions;
    for (const pb::FunctionProto& entry : proto.functions()) {
      const std::string name = qualified(entry.domain(), entry.name());
      if (!functions.emplace(name, function(entry)).second) unsupported("overloads of the function {}", name);
    }
    inline_functions(result, functions);
    return result;
  }

  Tensor lone_tensor() {
    check_size(file_.data, *pb::TensorProto::descriptor());
    return tensor_in_place(file_.data).second;
  }

 private:
  std::pair<std::string, Tensor> tensor_in_place(Span bytes) {
    pb::TensorProto proto;
    const std::vector<Span> raw = parse_without(pb::TensorProto::kRawDataFieldNumber, bytes, proto);
    return {proto.name(), tensor(proto, raw.empty() ? std::nullopt : std::optional(raw.back()))};
  }

  Tensor tensor(const pb::TensorProto& proto, std::optional<Span> in_file = {}) try {
    if (proto.has_segment()) unsupported("tensors in segments");
    Tensor result{dtype_with_code(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
    const std::uint64_t size = byte_size(result.dtype, result.dims);
    const bool is_external = proto.data_location() == pb::TensorProto::EXTERNAL;
    result.mapped = is_external || in_file;
    if (is_external) {
      result.bytes = external_bytes(proto, size);
    } else if (in_file) {
      result.bytes = {*in_file, file_.owner};
    } else if (proto.has_raw_data()) {
      const Span raw = std::as_bytes(std::span(proto.raw_data()));
      result.bytes = graph::Bytes::from({raw.begin(), raw.end()});
    } else {
      result.bytes = listed_bytes(proto, result.dtype);
    }
    if (result.bytes.data.size() != size) {
      invalid("it has {} bytes, but its type and dims need {}", result.bytes.data.size(), size);
    }
    return result;
  } catch (const Missing& missing) {
    return {.missing = missing.what()};
  } catch (const Invalid& fault) {
    invalid("the tensor '{}': {}", proto.name(), fault.what());
  }

  graph::Bytes external_bytes(const pb::TensorProto& proto, std::uint64_t size) {
    std::string location;
    std::uint64_t offset = 0;
    for (const auto& entry : proto.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset") offset = number_in(entry.value());
      if (entry.key() == "length") size = number_in(entry.value());
    }
    return external_.bytes(location, offset, size);
  }

  Attribute attribute(const pb::AttributeProto& proto) {
    using Kind = pb::AttributeProto;
    if (!proto.ref_attr_name().empty()) return Reference{proto.ref_attr_name()};
    switch (proto.type()) {
      case Kind::INT: return std::int64_t{proto.i()};
      case Kind::FLOAT: return double{proto.f()};
      case Kind::STRING: return proto.s();
      case Kind::INTS: return Integers(proto.ints().begin(), proto.ints().end());
      case Kind::FLOATS: return std::vector<double>(proto.floats().begin(), proto.floats().end());
      case Kind::STRINGS: return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      case Kind::TENSOR: return tensor(proto.t());
      case Kind::GRAPH: return std::make_shared<const Graph>(graph(proto.g(), {}));
      default: return {};
    }
  }

  std::vector<Node> nodes(const google::protobuf::RepeatedPtrField<pb::NodeProto>& protos) {
    std::vector<Node> result;
    for (const pb::NodeProto& proto : protos) {
      Node node{.name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
                .op = qualified(proto.domain(), proto.op_type()),
                .opset = opset_,
                .inputs = {proto.input().begin(), proto.input().end()},
                .outputs = {proto.output().begin(), proto.output().end()}};
      for (const pb::AttributeProto& entry : proto.attribute()) {
        if (!node.attributes.emplace(entry.name(), attribute(entry)).second) {
          invalid("the node '{}' has the attribute '{}' twice", node.name, entry.name());
        }
      }
      result.push_back(std::move(node));
    }
    return result;
  }

  Graph graph(const pb::GraphProto& proto, std::map<std::string, Tensor> initializers) {
    Graph result{.initializers = std::move(initializers), .nodes = nodes(proto.node())};
    for (const auto& entry : proto.initializer()) result.initializers.emplace(entry.name(), tensor(entry));
    for (const auto& entry : proto.sparse_initializer()) {
      result.initializers.emplace(entry.values().name(), Tensor{.missing = "sparse tensors"});
    }
    for (const auto& entry : proto.input()) {
      if (!result.initializers.contains(entry.name())) result.inputs.push_back(declaration(entry));
    }
    for (const auto& entry : proto.output()) result.outputs.push_back(declaration(entry));
    return result;
  }

  Function function(const pb::FunctionProto& proto) {
    opset_ = own_opset(proto.opset_import());
    Function result{.inputs = {proto.input().begin(), proto.input().end()},
                    .outputs = {proto.output().begin(), proto.output().end()},
                    .nodes = nodes(proto.node())};
    const std::string text = proto.SerializeAsString();
    pb::FunctionProto rest;
    for (const Span bytes : parse_without(function_defaults_field, std::as_bytes(std::span(text)), rest)) {
      check_size(bytes, *pb::AttributeProto::descriptor());
      pb::AttributeProto usual;
      if (!usual.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) damaged();
      result.defaults.emplace(usual.name(), attribute(usual));
    }
    return result;
  }

  graph::Bytes file_;
  ExternalData external_;
  std::int64_t opset_ = 0;
};

}  // namespace

Model read_model(const std::string& path) { return {path, Reader(path).model()}; }

Tensor read_tensor(const std::string& path) { return Reader(path).lone_tensor(); }

}  // namespace file
}  // namespace ckw::onnx
