// The JSON Schema of graph files: a fixed part, and a part for each group of operators that take the same.
#include <fmt/format.h>

#include "ckw/offline/graph_file.h"
#include "offline/graph_format.h"

namespace ckw::offline {
namespace {

using graph::AttributeInfo;
using graph::OperatorInfo;

constexpr std::string_view fixed_part = R"({
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "title": "ckw graph file",
  "type": "object",
  "required": ["version", "outputs"],
  "additionalProperties": false,
  "properties": {
    "$schema": {"type": "string"},
    "description": {"type": "string"},
    "version": {"$ref": "#/$defs/version"},
    "inputs": {"type": "object", "additionalProperties": {"$ref": "#/$defs/input"}},
    "constants": {"type": "object", "additionalProperties": {"$ref": "#/$defs/constant"}},
    "require": {"type": "array", "items": {"$ref": "#/$defs/requirement"}},
    "nodes": {"type": "array", "items": {"$ref": "#/$defs/node"}},
    "outputs": {"anyOf": [{"$ref": "#/$defs/output"},
                          {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/output"}}]}
  },
  "$defs": {
    "input": {
      "type": "object", "required": ["dtype", "shape"], "additionalProperties": false,
      "properties": {
        "dtype": {"$ref": "#/$defs/dtype"},
        "shape": {"type": "array", "items": {"type": ["integer", "string"], "minimum": 0}},
        "layout": {"type": "string"}}},
    "constant": {
      "type": "object", "additionalProperties": false,
      "oneOf": [{"required": ["value", "dtype"]}, {"required": ["file"]}, {"required": ["hex", "dtype", "shape"]}],
      "properties": {
        "dtype": {"$ref": "#/$defs/dtype"},
        "shape": {"$ref": "#/$defs/integers"},
        "value": {"$ref": "#/$defs/elements"},
        "file": {"type": "string"},
        "hex": {"type": "string", "pattern": "^([0-9a-fA-F]{2})*$"}}},
    "elements": {"anyOf": [{"$ref": "#/$defs/real"}, {"$ref": "#/$defs/boolean"},
                           {"type": "array", "items": {"$ref": "#/$defs/elements"}}]},
    "requirement": {
      "type": "object", "additionalProperties": false,
      "oneOf": [{"required": ["equal"]}, {"required": ["at_most"]}],
      "properties": {
        "equal": {"$ref": "#/$defs/dims", "minItems": 2, "maxItems": 2},
        "at_most": {"$ref": "#/$defs/dims", "minItems": 2, "maxItems": 2},
        "claim": {"type": "string"}}},
    "output": {
      "type": ["string", "object"], "required": ["name", "from"], "additionalProperties": false,
      "properties": {"name": {"type": "string"}, "from": {"type": "string"}}},
    "operands": {"type": ["string", "array"], "items": {"type": ["string", "number", "boolean"]}},
    "results": {"type": ["string", "array"], "items": {"type": "string"}},
    "boolean": {"type": "boolean"},
    "integer": {"type": "integer"},
    "real": {"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]},
    "text": {"type": "string"},
    "dim": {
      "type": ["integer", "string", "object"], "minProperties": 1, "maxProperties": 1,
      "propertyNames": {"$ref": "#/$defs/arithmetic"},
      "additionalProperties": {"$ref": "#/$defs/dims", "minItems": 2}},
    "integers": {"type": "array", "items": {"type": "integer"}},
    "dims": {"type": "array", "items": {"$ref": "#/$defs/dim"}}
  }
})";

/// In the order of `AttributeInfo::Kind`.
constexpr std::array kind_names{"boolean", "integer", "real", "text", "dtype", "dim", "integers", "dims"};

Json::Object reference(std::string_view name) { return {{"$ref", fmt::format("#/$defs/{}", name)}}; }

Json::Object one_of(Json::List choices) { return {{"enum", std::move(choices)}}; }

Json attribute_schema(const AttributeInfo& info) {
  Json::Object schema = info.choices.empty() ? reference(kind_names.at(static_cast<int>(info.kind)))
                                             : one_of({info.choices.begin(), info.choices.end()});
  if (info.usual) schema.emplace_back("default", to_json(*info.usual));
  return schema;
}

Json operator_schema(const OperatorInfo& info) {
  Json::Object operands = reference("operands");
  operands.emplace_back("minItems", info.least_inputs);
  operands.emplace_back("maxItems", info.most_inputs);
  if (info.least_inputs > 1 || info.most_inputs == 0) operands.emplace_back("type", "array");
  Json::Object properties{{"op", true}, {"in", std::move(operands)}, {"out", reference("results")}};
  Json::List required;
  if (info.least_inputs > 0) required.emplace_back("in");
  for (const AttributeInfo& attribute : info.attributes) {
    properties.emplace_back(attribute.name, attribute_schema(attribute));
    if (!attribute.usual) required.emplace_back(attribute.name);
  }
  return Json::Object{
      {"description", info.summary.empty() ? "As the tile function of this name." : info.summary},
      {"required", std::move(required)},
      {"additionalProperties", false},
      {"properties", std::move(properties)}};
}

Json node_schema() {
  struct Group {
    std::string text;
    Json schema;
    Json::List names{};
  };
  std::vector<Group> groups;
  Json::List names;
  for (const OperatorInfo& info : graph::operators()) {
    const Json schema = operator_schema(info);
    const std::string text = print_json(schema);
    const auto found = std::ranges::find(groups, text, &Group::text);
    (found != groups.end() ? *found : groups.emplace_back(Group{text, schema})).names.emplace_back(info.name);
    names.emplace_back(info.name);
  }
  const auto op_is = [](const Json::List& ops) { return Json::Object{{"op", one_of(ops)}}; };
  Json::List cases;
  for (const Group& group : groups) {
    cases.emplace_back(
        Json::Object{{"if", Json::Object{{"properties", op_is(group.names)}}}, {"then", group.schema}});
  }
  return Json::Object{{"type", "object"},
                      {"required", Json::List{"op", "out"}},
                      {"properties", op_is(names)},
                      {"allOf", std::move(cases)}};
}

}  // namespace

std::string graph_schema() {
  Json schema = parse_json(fixed_part, "the schema", Where::current()).root;
  auto& definitions = std::get<Json::Object>(std::get<Json::Object>(schema.value).back().second.value);
  Json::List dtypes;
  for (int code = 0; code < static_cast<int>(idx); ++code)
    dtypes.emplace_back(to_string(static_cast<DType>(code)));
  definitions.emplace_back("version", Json::Object{{"const", graph_file_version}});
  definitions.emplace_back("dtype", one_of(std::move(dtypes)));
  definitions.emplace_back("arithmetic", one_of({dim_ops.begin(), dim_ops.end()}));
  definitions.emplace_back("node", node_schema());
  return print_json(schema);
}

}  // namespace ckw::offline
