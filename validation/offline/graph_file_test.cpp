// Reading and writing graph files, and their schema.
#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

#include "ckw/writer.h"
#include "scratch.h"

namespace ckw::test {
namespace {

using namespace graph;
using namespace offline;
using GraphFile = InScratch;

const std::string mlp = R"({"version": 1,
 "inputs": {"x": {"dtype": "f32", "shape": ["batch", 4]},
            "w": {"dtype": "f32", "shape": [4, 8]}},
 "nodes": [{"op": "matmul", "in": ["x", "w"], "out": "hidden"},
           {"op": "softmax", "in": ["hidden"], "out": "y", "axis": 1}],
 "outputs": ["y"]})";

std::string with_constant(std::string_view constant) {
  return fmt::format(R"({{"version": 1, "constants": {{"c": {}}}, "outputs": ["c"]}})", constant);
}

std::vector<std::byte> bytes_of(const Constant& constant) {
  return {constant.bytes.data.begin(), constant.bytes.data.end()};
}

/// Uses each kind of attribute and of constant, and names that clash.
Graph everything() {
  const Graph g;
  const Dim n = "ñ \"n\"";
  const Value x = g.input("x", f32, {n, 32, 2, 3}, "nChw16c");
  const Value z = g.input("z", f16, {"m", 6});
  g.require({min(n, 9) * 2 - 1, Requirement::Kind::at_most, Dim("m") / 2 + max(n, "m"), "n is small"});
  g.require({Dim("m") / 2 * 2, Requirement::Kind::equal, "m", "m is even"});
  const Values halves = g.apply("split", {z}, {{"axis", 0}, {"sizes", Dims{Dim("m") / 2, Dim("m") / 2}}});
  const Value flat = reshape(x, {n * 6, 32}).named("z");
  const Value weights = g.constant(bf16, {32, 6}, small_integers(192, 1)).named("x");
  const Value low = g.scalar(f32, -std::numeric_limits<float>::infinity());
  const Value h = g.node("matmul", {flat, cast(weights, f32)}, {{"transpose_b", false}});
  g.output("x", g.node("leaky_relu", {maximum(h, low) * 0.1}, {{"slope", 1e-3}}));
  g.output("halves", g.node("reduce_sum", {halves[0] + halves[1]}, {{"axes", std::vector{0}}}));
  g.output("again", z);
  g.output("blocked", g.node("reorder", {x}, {{"layout", "nhwc"}}));
  g.output("count", g.node("iota", {}, {{"size", n + 1}, {"dtype", i32}}));
  return g;
}

TEST_F(GraphFile, KeepsAllOfAGraph) {
  const Graph graph = everything();
  write_graph("g.json", graph);
  EXPECT_EQ(tree(".").size(), 2) << "the weights go beside it";
  for (const Graph& copy : {read_graph("g.json"), parse_graph(print_graph(graph))}) {
    EXPECT_EQ(print_graph(copy), print_graph(graph));
    EXPECT_EQ(copy.inputs()[0].layout, "nChw16c");
    EXPECT_EQ(copy.requirements()[0].left, graph.requirements()[0].left);
    EXPECT_EQ(copy.requirements()[0].right, graph.requirements()[0].right);
    ASSERT_EQ(copy.nodes().size(), graph.nodes().size());
    for (std::size_t i = 0; i < graph.nodes().size(); ++i)
      EXPECT_TRUE(copy.nodes()[i].attributes == graph.nodes()[i].attributes) << graph.nodes()[i].op;
    for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
      EXPECT_EQ(copy.outputs()[i].name, graph.outputs()[i].name);
      EXPECT_EQ(copy.outputs()[i].layout, graph.outputs()[i].layout);
      EXPECT_EQ(copy.outputs()[i].value.shape(), graph.outputs()[i].value.shape());
    }
  }
}

TEST_F(GraphFile, KeepsTheBitsOfConstantsOfEveryType) {
  const Graph graph;
  for (int code = 0; code < static_cast<int>(idx); ++code) {
    const auto dtype = static_cast<DType>(code);
    for (const std::int64_t count : {0, 6, 100}) {
      std::vector<std::byte> bytes(TensorDesc(dtype, {count / 2, 2}).end_byte());
      // Clearing one bit of each byte leaves out NaNs, whose payloads JSON does not keep.
      const unsigned mask = dtype == boolean ? 1 : is_float(dtype) ? 0xBF : 0xFF;
      for (std::size_t i = 0; i < bytes.size(); ++i)
        bytes[i] = static_cast<std::byte>((i * 157 + 200) & mask);
      graph.output(fmt::format("{}_{}", to_string(dtype), count),
                   graph.constant(dtype, {count / 2, 2}, Bytes::from(bytes)));
    }
  }
  graph.output("hard", graph.constant(f32, {3}, std::vector{-0.0F, 7.038531e-26F, 1e-45F}));
  write_graph("g.json", graph);
  for (const Graph& copy : {read_graph("g.json"), parse_graph(print_graph(graph))}) {
    const std::vector<Constant> constants = copy.constants(), expected = graph.constants();
    ASSERT_EQ(constants.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(bytes_of(constants[i]), bytes_of(expected[i])) << constants[i].value.name();
  }
}

TEST_F(GraphFile, ReadsConstantsInEachForm) {
  save_floats("c.npy", {4}, {1, 2, 3, 4});
  const std::vector<std::byte> expected =
      bytes_of(parse_graph(with_constant(R"({"dtype": "i16", "shape": [2, 2], "hex": "0100020003000400"})"))
                   .constants()[0]);
  for (const char* form : {R"({"dtype": "i16", "value": [[1, 2], [3, 4.0]]})",
                           R"({"dtype": "i16", "shape": [2, 2], "value": [1, 2, 3, 4]})",
                           R"({"dtype": "i16", "shape": [2, 2], "file": "c.npy"})"}) {
    write("g.json", with_constant(form));
    const Constant constant = read_graph("g.json").constants()[0];
    EXPECT_EQ(constant.value.shape(), (Dims{2, 2}));
    EXPECT_EQ(bytes_of(constant), expected);
  }
  const Graph python =
      parse_graph(with_constant(R"({"dtype": "f32", "value": [NaN, -Infinity, "Infinity"]})"));
  const std::vector<float> values = floats_of(NpyArray{{f32, {3}}, bytes_of(python.constants()[0])});
  EXPECT_TRUE(std::isnan(values[0]) && values[1] == -INFINITY && values[2] == INFINITY);
}

TEST_F(GraphFile, ReadsTextAsPeopleSaveIt) {
  const std::string expected = print_graph(parse_graph(mlp));
  std::string crlf, little = "\xFF\xFE", big = "\xFE\xFF";
  for (const char c : mlp) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    little += {c, '\0'};
    big += {'\0', c};
  }
  const std::string shuffled =
      R"({"outputs": "y", "nodes": [{"out": "hidden", "in": ["x", "w"], "op": "matmul"},
    {"axis": 1.0, "out": ["y"], "in": "hidden", "op": "softmax"}], "$schema": "graph.schema.json", "version": 1,
    "inputs": {"x": {"shape": ["b\u0061tch", 4], "dtype": "f32"}, "w": {"shape": [4, 8], "dtype": "f32"}}})";
  for (const std::string& text : {"\xEF\xBB\xBF" + crlf, little, big, shuffled})
    EXPECT_EQ(print_graph(parse_graph(text)), expected);
  EXPECT_EQ(parse_graph(replaced(mlp, "batch", "NaN \\\" Infinity")).inputs()[0].value.dim(0),
            Dim("NaN \" Infinity"));
}

TEST_F(GraphFile, NamesThePlaceAndTheCauseOfAMistake) {
  const std::vector<std::array<const char*, 3>> cases{
      {"matmul", "matmull", "g.json:4: nodes[0].op: there is no operator 'matmull'. Did you mean 'matmul'?"},
      {R"(["hidden"])", R"(["hiden"])",
       "g.json:5: nodes[1].in[0]: there is no tensor 'hiden'. Did you mean 'hidden'?"},
      {R"("axis")", R"("axsi")",
       "g.json:5: nodes[1].axsi: there is no key 'axsi' here. Did you mean 'axis'?"},
      {R"("axis": 1)", R"("axis": "1")", "nodes[1].axis: expected an integer, but got the text \"1\""},
      {R"("axis": 1)", R"("axis": 1e30)", "nodes[1].axis: expected an integer of up to 64 bits"},
      {R"("axis": 1)", R"("axis": 1, "axis": 0)", "g.json:5: the key 'axis' is also on line 5"},
      {"f32", "float32", "g.json:2: inputs.x.dtype: there is no dtype 'float32'. Did you mean 'f32'?"},
      {"[4, 8]", "[5, 8]", "g.json:4: nodes[0]: matmul(x: f32[batch, 4], w: f32[5, 8])"},
      {"[4, 8]", "[-1, 8]", "g.json:3: inputs.w.shape[0]: expected a size, or the name of a run-time dim"},
      {R"(["x", "w"])", R"(["x", "y"])", "'y' is used before the node that makes it"},
      {R"("out": "y")", R"("out": "w")", "'w' is already defined, on line 3"},
      {R"("out": "y")", R"("out": ["y", "z"])", "softmax needs a name for each result"},
      {R"("outputs": ["y"])", R"("outputs": [])", "a graph needs an output"},
      {R"("nodes")", R"("node")", "there is no key 'node' here. Did you mean 'nodes'?"},
      {R"("version": 1)", R"("version": 2, "new": 0)",
       "the file has version 2, but this ckw reads version 1"},
      {R"("version": 1,)", "", "g.json:1: the key 'version' is missing"},
      {R"(["y"]})", R"(["y"],})", "g.json:6: it is not valid JSON: column"},
      {R"("nodes")", R"("require": [{"equal": ["bacth", 2]}], "nodes")",
       "the dim 'bacth'. Did you mean 'batch'?"},
      {R"("nodes")", R"("require": [{"equal": ["batch*2", 2]}], "nodes")", "Arithmetic is written as in"},
  };
  for (const auto& [from, to, message] : cases) {
    write("g.json", replaced(mlp, from, to));
    EXPECT_TRUE(refuses([] { static_cast<void>(read_graph("g.json")); }, message)) << to;
  }
}

TEST_F(GraphFile, RefusesBadConstants) {
  const std::vector<std::array<const char*, 2>> cases{
      {R"({"file": "../c.npy"})", "expected a relative path inside the folder"},
      {R"({"file": "/c.npy"})", "expected a relative path inside the folder"},
      {R"({"file": "c.npy"})", "constants.c.file: c.npy: cannot open it"},
      {R"({"dtype": "u8", "value": [1, 256]})", "value[1]: expected a number that u8 can hold"},
      {R"({"dtype": "i4", "value": [8]})", "i4 cannot hold the element 8"},
      {R"({"dtype": "u8", "value": [[1, 2], [3]]})", "value[1]: expected 2 items"},
      {R"({"dtype": "u8", "shape": [1000000000000], "value": [1]})", "elements, but 1 are given"},
      {R"({"dtype": "u8", "shape": [1], "hex": "x1"})", "expected hexadecimal digits"},
      {R"({"dtype": "u8"})", "exactly one of the keys"},
  };
  for (const auto& [constant, message] : cases) {
    write("g.json", with_constant(constant));
    EXPECT_TRUE(refuses([] { static_cast<void>(read_graph("g.json")); }, message)) << constant;
  }
}

TEST_F(GraphFile, RefusesFilesPastItsLimitsAndEveryCutOffOne) {
  EXPECT_TRUE(refuses([] { static_cast<void>(parse_graph(std::string(100000, '['))); }, "max_json_nesting"));
  write("huge.json", "");
  fs::resize_file("huge.json", std::int64_t{1} << 36);
  EXPECT_TRUE(refuses([] { static_cast<void>(read_graph("huge.json")); }, "max_json_bytes"));
  for (std::size_t size = 0; size < mlp.size(); ++size)
    EXPECT_TRUE(refuses([&] { static_cast<void>(parse_graph(mlp.substr(0, size))); }, "not valid JSON"));
}

TEST_F(GraphFile, RefusesToWriteWhatItCannotHold) {
  const Graph graph;
  const Value x = graph.input("x", f32, {4});
  graph.output("y", graph.map("twice", {x}, [](const std::vector<Tile>& tiles) { return tiles[0] * 2; }));
  write("g.json", "before");
  EXPECT_TRUE(refuses([&] { write_graph("g.json", graph); }, "'twice' is a C++ function"));
  const Graph latin;
  latin.output("y", latin.input("caf\xE9", f32, {4}));
  EXPECT_TRUE(refuses([&] { write_graph("g.json", latin); }, "not UTF-8"));
  EXPECT_EQ(tree("."), (std::map<std::string, std::string>{{"g.json", "before"}}));
}

const std::string schema_path = CKW_SOURCE_DIR "/docs/graph.schema.json";

TEST_F(GraphFile, SchemaIsCurrent) {
  EXPECT_TRUE(read(schema_path) == graph_schema()) << "Run: build/bin/ckw schema > docs/graph.schema.json";
}

TEST_F(GraphFile, SchemaAgreesWithTheReader) {
  write("schema.json", graph_schema());
  write("a.json", mlp);
  write_graph("b.json", everything());
  write("c.json", print_graph(everything()));
  EXPECT_TRUE(succeeds("'" CKW_JSONSCHEMA "' -i a.json -i b.json -i c.json schema.json"));

  write("a.json", replaced(mlp, "matmul", "matmull"));
  write("b.json", replaced(mlp, "axis", "axsi"));
  write("c.json", replaced(mlp, R"(["x", "w"])", R"(["x"])"));
  const std::string text = shell("'" CKW_JSONSCHEMA "' -i a.json -i b.json -i c.json schema.json").text;
  for (const char* cause : {"'matmull' is not one of", "'axsi' was unexpected", "['x'] is too short"})
    EXPECT_THAT(text, HasSubstr(cause));
}

}  // namespace
}  // namespace ckw::test
