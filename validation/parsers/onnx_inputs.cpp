// Seeds and changes for the ONNX importer, through protobuf's reflection.
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <set>

#include "ckw/onnx/model.h"
#include "core/fail.h"
#include "offline/files.h"
#include "parsers/parsers.h"

namespace ckw::parsers {
namespace {

namespace fs = std::filesystem;
namespace pb = ::ONNX_NAMESPACE;
using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// One value of a field.
struct Slot {
  Message* message;
  const Field* field;
  /// -1 unless the field is repeated.
  int index;

  [[nodiscard]] const google::protobuf::Reflection* reflection() const { return message->GetReflection(); }

  template <typename Single, typename Repeated, typename Value>
  void set(Single single, Repeated repeated, Value value) const {
    index < 0 ? (reflection()->*single)(message, field, value)
              : (reflection()->*repeated)(message, field, index, value);
  }
  [[nodiscard]] Message* child() const {
    return index < 0 ? reflection()->MutableMessage(message, field)
                     : reflection()->MutableRepeatedMessage(message, field, index);
  }
  [[nodiscard]] std::string text() const {
    return index < 0 ? reflection()->GetString(*message, field)
                     : reflection()->GetRepeatedString(*message, field, index);
  }
};

void add_slots(Message& message, std::vector<Slot>& slots) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const Field* field : fields) {
    const int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 0;
    for (int index = field->is_repeated() ? 0 : -1; index < count; ++index) {
      const Slot slot = slots.emplace_back(Slot{&message, field, index});
      if (field->cpp_type() == Field::CPPTYPE_MESSAGE) add_slots(*slot.child(), slots);
    }
  }
}

std::string other_text(const Slot& slot, const std::vector<Slot>& slots, Random& random) {
  std::string text = slot.text();
  if (slot.field->name() == "raw_data" && text.size() >= sizeof(std::int64_t)) {
    const std::int64_t number = awkward_integer(random);
    std::memcpy(&text[random() % (text.size() / sizeof number) * sizeof number], &number, sizeof number);
    return text;
  }
  if (slot.field->name() == "op_type") {
    const std::vector<std::string_view> names = onnx::operators();
    return std::string(pick(names, random));
  }
  const Slot& other = pick(slots, random);
  return other.field->cpp_type() == Field::CPPTYPE_STRING ? other.text() : "";
}

void change_value(const Slot& slot, const std::vector<Slot>& slots, Random& random) {
  using Reflection = google::protobuf::Reflection;
  using Limits = std::numeric_limits<float>;
  constexpr std::array reals{0.0F, -1.0F, 1e-30F, 1e30F, Limits::infinity(), Limits::quiet_NaN()};
  constexpr int type_codes = 24;
  switch (slot.field->cpp_type()) {
    case Field::CPPTYPE_INT64:
      slot.set(&Reflection::SetInt64, &Reflection::SetRepeatedInt64, awkward_integer(random));
      break;
    case Field::CPPTYPE_INT32:
      slot.set(&Reflection::SetInt32, &Reflection::SetRepeatedInt32, static_cast<int>(random() % type_codes));
      break;
    case Field::CPPTYPE_FLOAT:
      slot.set(&Reflection::SetFloat, &Reflection::SetRepeatedFloat, pick(reals, random));
      break;
    case Field::CPPTYPE_STRING: {
      std::string text = other_text(slot, slots, random);
      if (slot.index >= 0) {
        slot.reflection()->SetRepeatedString(slot.message, slot.field, slot.index, std::move(text));
      } else {
        slot.reflection()->SetString(slot.message, slot.field, std::move(text));
      }
      break;
    }
    default: break;
  }
}

void change(const Slot& slot, const std::vector<Slot>& slots, Random& random) {
  const bool is_message = slot.field->cpp_type() == Field::CPPTYPE_MESSAGE;
  auto* const dim = dynamic_cast<pb::TensorShapeProto::Dimension*>(slot.message);
  if (dim != nullptr && random() % 3 == 0) {
    dim->set_dim_param(random() % 2 == 0 ? "n" : "m");
  } else if (!is_message && random() % 8 != 0) {
    change_value(slot, slots, random);
  } else if (slot.index < 0) {
    slot.reflection()->ClearField(slot.message, slot.field);
  } else if (is_message && random() % 2 == 0) {
    slot.reflection()->AddMessage(slot.message, slot.field)->CopyFrom(*slot.child());
  } else {
    slot.reflection()->RemoveLast(slot.message, slot.field);
  }
}

/// Whether it has an operator, or an attribute of one, that no model before it had.
bool is_novel(const pb::ModelProto& model, std::set<std::string>& seen) {
  const std::size_t before = seen.size();
  for (const pb::NodeProto& node : model.graph().node()) {
    seen.insert(fmt::format("{} {}", node.op_type(), node.input_size()));
    for (const pb::AttributeProto& attribute : node.attribute())
      seen.insert(fmt::format("{} {} {}", node.op_type(), attribute.name(), attribute.s()));
  }
  return seen.size() > before;
}

/// The inputs that decide shapes become initializers.
void add_needed_values(const fs::path& folder, pb::ModelProto& proto) {
  const std::vector<onnx::Input> inputs = onnx::Model::load(folder / "model.onnx").inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].needs_value) continue;
    pb::TensorProto& value = *proto.mutable_graph()->add_initializer();
    value.ParseFromString(
        offline::read_file(folder / fmt::format("test_data_set_0/input_{}.pb", i), Where::current()));
    value.set_name(inputs[i].name);
  }
}

}  // namespace

Inputs onnx_seeds() {
  const std::set<fs::path> folders(fs::directory_iterator(CKW_ONNX_NODE_TESTS), {});
  std::set<std::string> seen;
  Inputs seeds;
  for (const fs::path& folder : folders) {
    pb::ModelProto proto;
    proto.ParseFromString(offline::read_file(folder / "model.onnx", Where::current()));
    if (!is_novel(proto, seen)) continue;
    try {
      add_needed_values(folder, proto);
      // Without declared types for its outputs, a model stays valid when an input's type changes.
      for (pb::ValueInfoProto& output : *proto.mutable_graph()->mutable_output()) output.clear_type();
      const std::string bytes = proto.SerializeAsString();
      const MemoryFile file(bytes);
      (void)onnx::Model::load(file.path()).to_graph();
      seeds.push_back(bytes);
    } catch (const onnx::Unsupported&) {
      continue;
    }
  }
  return seeds;
}

std::string onnx_from_text(const std::string& text) {
  pb::ModelProto proto;
  ensure(google::protobuf::TextFormat::ParseFromString(text, &proto), "a model's text is not valid");
  return proto.SerializeAsString();
}

std::string mutate_onnx(std::string_view bytes, Random& random) {
  pb::ModelProto proto;
  if (!proto.ParseFromString(std::string(bytes))) return std::string(bytes);
  std::vector<Slot> slots;
  add_slots(*proto.mutable_graph(), slots);
  for (pb::OperatorSetIdProto& entry : *proto.mutable_opset_import()) {
    if (random() % 16 == 0) entry.set_version(static_cast<int>(random() % (onnx::newest_opset + 2)));
  }
  if (slots.empty()) return std::string(bytes);
  // Most slots are names and messages, but most faults lie behind numbers.
  const auto is_number = [](const Slot& slot) {
    return slot.field->cpp_type() < Field::CPPTYPE_ENUM || slot.field->name() == "raw_data";
  };
  Slot slot = pick(slots, random);
  for (int tries = 0; tries < 3 && !is_number(slot); ++tries) slot = pick(slots, random);
  change(slot, slots, random);
  return proto.SerializeAsString();
}

}  // namespace ckw::parsers
