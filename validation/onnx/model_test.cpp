// The prototype's API, and what it does with unsupported and faulty models.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <onnx/defs/parser.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "ckw/onnx/session.h"
#include "support/harness.h"

namespace ckw::test {
namespace {

namespace fs = std::filesystem;
namespace pb = ::ONNX_NAMESPACE;
using testing::ElementsAre;
using testing::HasSubstr;
using Verdict = onnx::NodeSupport::Verdict;

constexpr std::string_view scaling = R"(
  g (float[n, 2] x) => (float[n, 2] y) <float[2] w = {2.0, 3.0}> { y = Mul(x, w) })";

pb::ModelProto parsed(std::string_view graph, int opset = 17) {
  pb::ModelProto model;
  const std::string text = fmt::format(R"(<ir_version: 8, opset_import: ["" : {}]> {})", opset, graph);
  const auto status = pb::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

/// Holds a test's files, in a folder `model` and beside it.
class Files {
 public:
  Files() { fs::create_directories(root_ / "model"); }
  Files(const Files&) = delete;
  Files& operator=(const Files&) = delete;
  ~Files() { fs::remove_all(root_); }

  fs::path path(const std::string& name) const { return root_ / name; }

  std::string write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  onnx::Model load(const pb::ModelProto& model) {
    return onnx::Model::load(write(fmt::format("model/{}.onnx", count_++), model.SerializeAsString()));
  }

  /// The error that translating the model gives. It starts with "unsupported" if it is of that class.
  std::string refusal(const pb::ModelProto& model, const onnx::ImportOptions& options = {}) try {
    static_cast<void>(load(model).to_graph(options));
    return "none";
  } catch (const onnx::Unsupported& error) {
    return fmt::format("unsupported {}", error.what());
  } catch (const Error& error) {
    return error.what();
  }

 private:
  fs::path root_ = fs::temp_directory_path() / fmt::format("ckw_onnx_{}", getpid());
  int count_ = 0;
};

auto is_unsupported(const std::string& text) {
  return AllOf(testing::StartsWith("unsupported"), HasSubstr(text));
}
auto is_invalid(const std::string& text) {
  return AllOf(Not(testing::StartsWith("unsupported")), HasSubstr(text));
}

template <typename T>
std::string bytes_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

NpyArray array_of(const std::vector<std::int64_t>& numbers) {
  const auto bytes = std::as_bytes(std::span(numbers));
  return {TensorDesc(i64, {std::ssize(numbers)}), {bytes.begin(), bytes.end()}};
}

pb::ModelProto with_external_weights(const std::string& location, const std::string& offset = "4") {
  pb::ModelProto model = parsed(scaling);
  pb::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
  weights.clear_float_data();
  weights.set_data_location(pb::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair("location", location), std::pair("offset", offset)}) {
    auto& entry = *weights.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model;
}

TEST(OnnxModel, OneErrorListsAllThatIsUnsupported) {
  const pb::ModelProto model = parsed(R"(
    g (float[3, 3] x) => (float[] y) <int64[4] pads = {0, 0, 1, 1}, float[1, 1, 1] cube = {1.0}> {
      a = Det(x)
      b = Det(x)
      c = Relu(a)
      d = NonZero(c)
      e = Relu<steepness = 2>(x)
      f = Pad<mode = "mirror">(x, pads)
      g, h = MaxPool<kernel_shape = [1]>(cube)
      y = Abs(x)
    })");
  Files files;
  EXPECT_THAT(files.refusal(model),
              AllOf(is_unsupported("Det: the operator (at 'a' and 1 more)"),
                    HasSubstr("NonZero: the operator"), HasSubstr("Relu: the attribute 'steepness' (at 'e')"),
                    HasSubstr("Pad: mode = 'mirror'"), HasSubstr("MaxPool: output 1")));

  std::vector<Verdict> verdicts;
  for (const onnx::NodeSupport& node : files.load(model).support()) verdicts.push_back(node.verdict);
  using enum Verdict;
  EXPECT_THAT(verdicts, ElementsAre(unsupported, unsupported, unchecked, unsupported, unsupported,
                                    unsupported, unsupported, supported));
}

TEST(OnnxModel, RefusesOtherOpsetsAndTypes) {
  Files files;
  EXPECT_EQ(files.refusal(parsed(scaling, onnx::newest_opset)), "none");
  EXPECT_THAT(files.refusal(parsed(scaling, onnx::newest_opset + 1)), is_unsupported("Mul: opset"));
  EXPECT_THAT(files.refusal(parsed("g (float[2] x) => (float[2] y) { y = Dropout(x) }", 6)),
              is_unsupported("opset 6"));
  EXPECT_THAT(files.refusal(parsed("g (string[2] x) => (string[2] y) { y = Identity(x) }")),
              is_unsupported("strings"));
}

TEST(OnnxModel, NamesTheNodeThatIsInconsistent) {
  Files files;
  const auto refusal = [&](std::string_view nodes) {
    return files.refusal(
        parsed(fmt::format("g (float[2, 3] x, int64[2, 3] i) => (float[] y) {{ {} }}", nodes)));
  };
  EXPECT_THAT(refusal("y = MatMul(x, x)"), is_invalid("the MatMul node 'y'"));
  EXPECT_THAT(refusal("y = Add(x, i)"), is_invalid("the types f32 and i64 differ"));
  EXPECT_THAT(refusal("y = Add(x)"), is_invalid("input 1 is missing"));
  EXPECT_THAT(refusal("y = Add(x, z)"), is_invalid("'z' is read, but nothing before defines it"));
  EXPECT_THAT(refusal("y = Abs(x) y = Neg(x)"), is_invalid("'y' is defined twice"));
  EXPECT_THAT(refusal("z = Abs(x)"), is_invalid("'y' is read"));
  EXPECT_THAT(refusal("y = Abs(i)"), is_invalid("the output 'y' is declared as f32, but is i64"));
  EXPECT_THAT(refusal("y = Softmax<axis = 2>(x)"), is_invalid("there is no axis 2"));
  EXPECT_THAT(refusal("y = Softmax<axis = 1.5>(x)"), is_invalid("the attribute 'axis' has the wrong type"));

  pb::ModelProto model = parsed(scaling);
  model.mutable_graph()->mutable_initializer(0)->set_dims(0, 3);
  EXPECT_THAT(files.refusal(model),
              is_invalid("the tensor 'w': it has 8 bytes, but its type and dims need 12"));
}

TEST(OnnxModel, RefusesAFunctionThatCallsItself) {
  pb::ModelProto model = parsed("g (float[2] x) => (float[2] y) { y = Again(x) }");
  pb::FunctionProto& function = *model.add_functions();
  function.set_name("Again");
  function.add_input("x");
  function.add_output("y");
  *function.add_node() = model.graph().node(0);
  EXPECT_THAT(Files().refusal(model), is_invalid("the function Again calls itself"));
}

TEST(OnnxModel, RefusesEveryTruncation) {
  const Files files;
  const std::string whole = parsed(scaling).SerializeAsString();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const std::string path = files.write("model/cut.onnx", whole.substr(0, size));
    EXPECT_TRUE(refuses([&] { static_cast<void>(onnx::Model::load(path)); }, "truncated")) << size;
  }
  EXPECT_TRUE(refuses([&] { static_cast<void>(onnx::Model::load(files.path("absent"))); }, "cannot read"));
  EXPECT_TRUE(refuses([&] { static_cast<void>(onnx::Model::load(files.path("model"))); }, "cannot read"));
}

TEST(OnnxModel, SurvivesDamageToAnyByte) {
  const Files files;
  std::ostringstream whole;
  whole << std::ifstream(CKW_ONNX_OWN_CASES "/named_dims/model.onnx", std::ios::binary).rdbuf();
  int refused = 0;
  for (std::size_t place = 0; place < whole.view().size(); ++place) {
    std::string bytes = whole.str();
    bytes[place] = static_cast<char>(bytes[place] ^ (1 << (place % 8)));
    try {
      static_cast<void>(onnx::Model::load(files.write("model/damaged.onnx", bytes)).to_graph());
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::usage) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(OnnxModel, ExternalDataStaysInTheModelsFolder) {
  Files files;
  const std::string weights = bytes_of<float>({0, 2, 3});
  files.write("model/inside", weights);
  const std::string outside = files.write("outside", weights);
  fs::create_symlink(outside, files.path("model/link"));
  fs::create_directory_symlink(files.path(""), files.path("model/up"));

  EXPECT_EQ(files.refusal(with_external_weights("./inside")), "none");
  for (const std::string location :
       {outside.c_str(), "../outside", "x/../../outside", "link", "up/outside", ""}) {
    EXPECT_THAT(files.refusal(with_external_weights(location)), is_invalid("outside the model's folder"));
  }
  EXPECT_THAT(files.refusal(with_external_weights("absent")), is_invalid("cannot read"));
  EXPECT_THAT(files.refusal(with_external_weights("inside", "8")), is_invalid("'inside' is truncated"));
  EXPECT_THAT(files.refusal(with_external_weights("inside", "-4")), is_invalid("is no offset"));
}

TEST(OnnxModel, SaysWhichInputsDecideShapes) {
  const pb::ModelProto model = parsed(R"(
    g (float[n, 6] x, int64[2] tail) => (float[] y) {
      rows = Shape<end = 1>(x)
      shape = Concat<axis = 0>(rows, tail)
      y = Reshape(x, shape)
    })");
  Files files;
  const std::vector<onnx::Input> inputs = files.load(model).inputs();
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_EQ(inputs[0].shape, (graph::Dims{"n", 6}));
  EXPECT_FALSE(inputs[0].needs_value);
  EXPECT_TRUE(inputs[1].needs_value);
  EXPECT_THAT(files.refusal(model), is_unsupported("unless its value is given (at 'tail')"));

  onnx::ImportOptions options{.values = {{"tail", array_of({-1, 2})}}};
  const graph::Graph graph = files.load(model).to_graph(options);
  EXPECT_EQ(graph.inputs().size(), 1);
  EXPECT_EQ(graph.nodes().size(), 1);
  EXPECT_EQ(graph.outputs()[0].value.shape(), (graph::Dims{"n", 3, 2}));
  options.dims = {{"n", 5}};
  EXPECT_EQ(files.load(model).to_graph(options).outputs()[0].value.shape(), (graph::Dims{5, 3, 2}));

  EXPECT_THAT(files.refusal(model, {.dims = {{"m", 5}}}), is_invalid("no input has a dim 'm'"));
  EXPECT_THAT(files.refusal(model, {.values = {{"tial", array_of({3, 2})}}}), is_invalid("no input 'tial'"));
  EXPECT_THAT(files.refusal(model, {.values = {{"tail", array_of({6})}}}), is_invalid("has the shape [2]"));
}

TEST(OnnxModel, TheManualListsEveryOperator) {
  std::ostringstream manual;
  manual << std::ifstream(CKW_ONNX_MANUAL).rdbuf();
  for (const std::string_view name : onnx::operators()) {
    EXPECT_THAT(manual.str(), testing::ContainsRegex(fmt::format("[ \n]{}[ ,.\n]", name)));
  }
}

using OnnxSession = OnDevice;
INSTANTIATE_TEST_SUITE_P(, OnnxSession, testing::Values(all_rigs().front()), device_name);

/// Its files are gone by the time it is used.
onnx::Session scaling_session(const Device& device) {
  Files files;
  files.write("model/weights", bytes_of<float>({0, 2, 3}));
  return {device, files.load(with_external_weights("weights"))};
}

TEST_P(OnnxSession, ThreadsRunItAtTheirOwnSizes) {
  const onnx::Session session = scaling_session(device());
  std::vector<std::jthread> threads;
  for (int rows = 1; rows <= 4; ++rows) {
    threads.emplace_back([&, rows] {
      const TensorView y = device().tensor(f32, {rows, 2});
      for (int round = 0; round < 50; ++round) {
        const auto value = static_cast<float>(rows * 100 + round);
        session.run({{"x", device().tensor(f32, {rows, 2}, std::vector(rows * 2, value))}}, {{"y", y}});
        EXPECT_THAT(y.slice(0, rows - 1, rows).download<float>(), ElementsAre(value * 2, value * 3));
      }
    });
  }
}

TEST_P(OnnxSession, RefusesWrongTensors) {
  const onnx::Session session = scaling_session(device());
  const TensorView x = device().tensor(f32, {3, 2});
  const TensorView y = device().tensor(f32, {3, 2});
  EXPECT_TRUE(refuses([&] { session.run({}, {{"y", y}}); }, "the input 'x' is missing"));
  EXPECT_TRUE(refuses([&] { session.run({{"x", x}}, {{"z", y}}); }, "no output 'z'"));
  EXPECT_TRUE(refuses([&] { session.run({{"x", x}}, {{"y", device().tensor(f32, {4, 2})}}); }, "'y'"));
}

using OnnxGemm = OnDevice;
INSTANTIATE_TEST_SUITE_P(, OnnxGemm, every_device(), device_name);

TEST_P(OnnxGemm, DoesNotReadCIfBetaIsZero) {
  Files files;
  const onnx::Model model = files.load(parsed(R"(
    g (float[2, 2] a, float[2, 2] c) => (float[2, 2] without, float[2, 2] with) {
      without = Gemm<alpha = 2.0, beta = 0.0>(a, a, c)
      with = Gemm<beta = 0.5>(a, a, c)
    })"));
  const onnx::Session session(device(), model, {.compile = {.target = target()}});
  const onnx::Tensors results =
      session({{"a", device().tensor(f32, {2, 2}, std::vector{1, 2, 3, 4})},
               {"c", device().tensor(f32, {2, 2}, std::vector{not_a_number, infinity, -infinity, 2.0})}});
  EXPECT_THAT(results.at("without").download<double>(), ElementsAre(14, 20, 30, 44));
  EXPECT_THAT(results.at("with").download<double>(), ElementsAre(testing::IsNan(), infinity, -infinity, 23));
}

}  // namespace
}  // namespace ckw::test
