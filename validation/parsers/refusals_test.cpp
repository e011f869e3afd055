// Small inputs that ask for much, or that reach the edges of the integers.
#include <fmt/core.h>

#include "ckw/offline.h"
#include "parsers/parsers.h"
#include "support/refusal.h"

namespace ckw::parsers {
namespace {

testing::AssertionResult refuses(std::string_view parser, const std::string& input, std::string_view cause) {
  return test::refuses([&] { parser_named(parser).use(input); }, cause);
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

/// `node` reads x and makes y.
std::string graph_with(std::string_view shape, std::string_view node) {
  return fmt::format(R"({{"version": 1, "inputs": {{"x": {{"dtype": "f32", "shape": {}}}}},
                         "nodes": [{{"out": "y", {}}}], "outputs": "y"}})",
                     shape, node);
}

/// Its output is y.
std::string model_with(std::string_view in_graph, std::string_view functions = "") {
  return onnx_from_text(fmt::format("opset_import {{ version: 17 }} graph {{ {} output {{ name: 'y' }} }} {}",
                                    in_graph, functions));
}

TEST(GraphLimits, TheNameOfADim) {
  const auto named = [](int length) {
    return graph_with(fmt::format("[\"{}\"]", std::string(length, 'n')), R"("op": "neg", "in": "x")");
  };
  EXPECT_TRUE(parser_named("graph").accepts(named(graph::max_dim_name_length)));
  EXPECT_TRUE(refuses("graph", named(graph::max_dim_name_length + 1), "max_dim_name_length"));
}

TEST(GraphLimits, ThePartsOfANodeCount) {
  const graph::Graph graph;
  const graph::Value x = graph.input("x", f32, {4});
  for (int i = 0; i < graph::max_graph_nodes - 3; ++i) graph.constant(f32, {0}, graph::Bytes());
  EXPECT_TRUE(test::refuses([&] { graph.node("softmax", {x}); }, "max_graph_nodes"));
  graph.output("y", graph.node("neg", {x}));
  EXPECT_TRUE(test::refuses([&] { graph.output("z", x); }, "max_graph_nodes"));
}

TEST(GraphLimits, AFileIsHeldOnceForEachOfAFewForms) {
  int loads = 0;
  const auto load = [&](const std::string&) {
    ++loads;
    return NpyArray{TensorDesc(u8, {1}), {std::byte{1}}};
  };
  const auto parse = [&](int forms) {
    std::string constants = R"("first": {"file": "./w.npy", "shape": [1]})";
    for (int i = 0; i < 20; ++i)
      constants +=
          fmt::format(R"(, "w{}": {{"file": "w.npy", "shape": [1{}]}})", i, repeated(", 1", i % forms));
    (void)offline::parse_graph(
        fmt::format(R"({{"version": 1, "constants": {{{}}}, "outputs": "w0"}})", constants), {.load = load});
  };
  parse(8);
  EXPECT_EQ(loads, 8);
  EXPECT_TRUE(test::refuses([&] { parse(9); }, "at most 8 types and shapes"));
}

TEST(ManifestLimits, AFileIsLoadedOnce) {
  const std::string twice = replaced(manifest_seeds()[0], R"("sources": [)",
                                     R"("sources": [{"file": "constants.bin", "symbol": ""},)");
  EXPECT_TRUE(refuses("manifest", twice, "'constants.bin' is used twice"));
}

TEST(TuningLimits, ValuesAndIntegers) {
  EXPECT_TRUE(refuses("tuning", std::string(8'000'001, '['), "past the limit"));
  for (const char* number : {"1e300", "4294967328", "0.5"})
    EXPECT_TRUE(refuses("tuning", replaced(tuning_seeds()[1], "32", number), "integer of 32 bits"));
}

TEST(OnnxLimits, ObjectsAreCountedBeforeTheyAreMade) {
  const std::string empty_opsets = repeated(std::string_view("\x42\0", 2), 3'000'001);
  EXPECT_TRUE(refuses("onnx", empty_opsets, "messages and texts"));
}

TEST(OnnxLimits, CopiesOfFunctions) {
  const std::string function =
      fmt::format("functions {{ name: 'F' node {{ op_type: 'G' }} }} functions {{ name: 'G' input: '{}' }}",
                  std::string(1 << 20, 'x'));
  EXPECT_TRUE(refuses("onnx", model_with(repeated("node { op_type: 'F' }", 600), function), "512 MiB"));
}

TEST(OnnxLimits, RanksAndFactors) {
  const std::string tall =
      fmt::format("initializer {{ name: 'y' data_type: 1 float_data: 1 {} }}", repeated("dims: 1 ", 16));
  EXPECT_TRUE(refuses("onnx", model_with(tall), "a rank above 15"));
  const std::string wide =
      fmt::format("node {{ op_type: 'Einsum' output: 'y' {} }}", repeated("input: '' ", 257));
  EXPECT_TRUE(refuses("onnx", model_with(wide), "more than 256 inputs"));
}

}  // namespace
}  // namespace ckw::parsers
