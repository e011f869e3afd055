// Operators that work on each element by itself.
#include <limits>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

constexpr int broadcasting_opset = 7;

/// An operator whose inputs all have one type, and which the graph has too.
Operator same(std::string_view op, int inputs, int since = 1) {
  const auto translate = [=](Call& node) -> Results {
    std::vector<Operand> operands;
    for (int input = 0; input < inputs; ++input) {
      operands.push_back(node.operand(input));
      require_same_type(operands[0], operands[input]);
    }
    const Operand y = elementwise(node.graph(), op, operands);
    return y.dtype() == boolean ? y : converted(node.graph(), y, operands[0].dtype());
  };
  return {.translate = translate, .since = since, .folds = can_fold(op)};
}

Operand combined(Call& node, std::string_view op) {
  Operand y = node.operand(0);
  for (int input = 1; input < node.input_count(); ++input) {
    require_same_type(y, node.operand(input));
    y = elementwise(node.graph(), op, {y, node.operand(input)});
  }
  return y;
}

Operator variadic(std::string_view op) {
  return {.translate = [=](Call& node) -> Results { return combined(node, op); }, .folds = true};
}

Results mean(Call& node) { return combined(node, "add").value(node.graph()) / node.input_count(); }

Results mod(Call& node) { return combined(node, node.flag("fmod") ? "rem" : "floor_mod"); }

Results bit_shift(Call& node) {
  if (!node.has("direction")) invalid("the attribute 'direction' is missing");
  return combined(node, node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? "shift_left" : "shift_right");
}

/// In f64, as other engines have it. A result that is a rounding error short of a whole number is that
/// number.
Value integer_power(const Value& x, const Value& exponent) {
  const Value power = call("pow", {cast(x, f64), as(exponent, f64)});
  const Value nearest = call("rint", {power});
  return cast(select(abs(power - nearest) <= abs(power) * 1e-14, nearest, power), x.dtype());
}

Results power(Call& node) {
  const Operand& exponent = node.operand(1);
  const Value x = node.value(0);
  // Norms and GELU are exported with these, and a general power costs some twenty products.
  if (exponent.known() != nullptr && exponent.known()->elements.size() == 1 && exponent.rank() <= x.rank()) {
    const Scalar& given = exponent.known()->elements[0];
    const auto is = [&](int whole) { return given == Scalar(Dim(whole)) || given == Scalar(whole * 1.0); };
    if (is(2)) return x * x;
    if (is(3)) return x * x * x;
  }
  if (!is_float(x.dtype())) return integer_power(x, node.value(1));
  return as(call("pow", {x, as(node.value(1), compute_type(x.dtype()))}), x.dtype());
}

Results where(Call& node) {
  if (node.operand(0).dtype() != boolean) invalid("the condition must be boolean");
  require_same_type(node.operand(1), node.operand(2));
  return elementwise(node.graph(), "select", {node.operand(0), node.operand(1), node.operand(2)});
}

Results clip(Call& node) {
  if (node.opset() < 11) {
    constexpr double most = std::numeric_limits<float>::max();
    return minimum(maximum(node.value(0), node.real("min", -most)), node.real("max", most));
  }
  Operand y = node.operand(0);
  for (const int input : {1, 2}) {
    if (!node.has_input(input)) continue;
    require_same_type(y, node.operand(input));
    y = elementwise(node.graph(), input == 1 ? "max" : "min",
                    {y, reshaped(node.graph(), node.operand(input), {})});
  }
  return y;
}

Results cast_to(Call& node, DType dtype) {
  if (bit_size(dtype) < 8) unsupported("4-bit results");
  if (!node.flag("saturate", true) && is_float(dtype) && size_of(dtype) == 1) unsupported("saturate = 0");
  // It concerns only a type that is unsupported.
  node.ignore("round_mode");
  return converted(node.graph(), node.operand(0), dtype);
}

Results bit_cast(Call& node) {
  const DType dtype = dtype_with_code(node.integer("to"));
  if (dtype == boolean || node.operand(0).dtype() == boolean) unsupported("booleans");
  return call("bit_cast", {node.value(0)}, {{"dtype", dtype}});
}

Results dropout(Call& node) {
  node.ignore("ratio");
  node.ignore("seed");
  node.ignore(1);
  if (node.has_input(2) && node.integer(2) != 0) unsupported("training");
  const Operand& x = node.operand(0);
  if (!node.wants(1)) return x;
  return {x, broadcast(scalar_of(node.graph(), 1, node.opset() < 10 ? x.dtype() : boolean), x.shape())};
}

Results is_inf(Call& node) {
  const Value x = node.value(0);
  Value found = call("isinf", {x});
  if (!node.flag("detect_negative", true)) found = call("and", {found, x > 0});
  if (!node.flag("detect_positive", true)) found = call("and", {found, x < 0});
  return found;
}

Results leaky_relu(Call& node) {
  return call("leaky_relu", {node.value(0)}, {{"slope", node.real("alpha", 0.01f)}});
}

Value elu(const Value& x, double alpha) { return call("elu", {x}, {{"alpha", alpha}}); }

Results selu(Call& node) {
  return elu(node.value(0), node.real("alpha", 1.67326319f)) * node.real("gamma", 1.05070102f);
}

Results celu(Call& node) {
  const Value x = node.value(0);
  const double alpha = node.real("alpha", 1);
  return select(x > 0, x, call("expm1", {x / alpha}) * alpha);
}

Results hard_sigmoid(Call& node) {
  return call("hard_sigmoid", {node.value(0)},
              {{"slope", node.real("alpha", 0.2f)}, {"offset", node.real("beta", 0.5)}});
}

Results thresholded_relu(Call& node) {
  const Value x = node.value(0);
  return select(x > node.real("alpha", 1), x, 0);
}

Results shrink(Call& node) {
  const Value x = node.value(0);
  const double bias = node.real("bias", 0);
  const double bound = node.real("lambd", 0.5);
  const Value shrunk = x - call("sign", {x}) * bias;
  return as(select(abs(x * 1.0) > bound, shrunk, 0), x.dtype());
}

Value gelu(Call& node) {
  return call(node.choice("approximate", {"none", "tanh"}) == "none" ? "gelu" : "gelu_tanh", {node.value(0)});
}

Value swish(Call& node) {
  const Value x = node.value(0);
  const double alpha = node.real("alpha", 1);
  return alpha == 1 ? silu(x) : x * sigmoid(x * alpha);
}

Operator gated(Value (*gate)(Call&)) {
  return {[=](Call& node) -> Results {
    const Value opened = gate(node);
    return opened * node.value(1);
  }};
}

void add_direct(Table& table) {
  using Names = std::initializer_list<std::pair<std::string_view, std::string_view>>;
  for (const auto& [name, op] : Names{{"Abs", "abs"},           {"Acos", "acos"},
                                      {"Acosh", "acosh"},       {"Asin", "asin"},
                                      {"Asinh", "asinh"},       {"Atan", "atan"},
                                      {"Atanh", "atanh"},       {"BitwiseNot", "bit_not"},
                                      {"Ceil", "ceil"},         {"Cos", "cos"},
                                      {"Cosh", "cosh"},         {"Erf", "erf"},
                                      {"Exp", "exp"},           {"Expm1", "expm1"},
                                      {"Floor", "floor"},       {"HardSwish", "hard_swish"},
                                      {"IsNaN", "isnan"},       {"Log", "log"},
                                      {"Log1p", "log1p"},       {"Mish", "mish"},
                                      {"Neg", "neg"},           {"Not", "not"},
                                      {"Relu", "relu"},         {"Reciprocal", "reciprocal"},
                                      {"Round", "rint"},        {"Sigmoid", "sigmoid"},
                                      {"Sign", "sign"},         {"Sin", "sin"},
                                      {"Sinh", "sinh"},         {"Softplus", "softplus"},
                                      {"Softsign", "softsign"}, {"Sqrt", "sqrt"},
                                      {"Tan", "tan"},           {"Tanh", "tanh"}}) {
    table.emplace(name, same(op, 1));
  }
  for (const auto& [name, op] : Names{{"Add", "add"},
                                      {"And", "and"},
                                      {"BitwiseAnd", "bit_and"},
                                      {"BitwiseOr", "bit_or"},
                                      {"BitwiseXor", "bit_xor"},
                                      {"Div", "div"},
                                      {"Equal", "equal"},
                                      {"Greater", "greater"},
                                      {"GreaterOrEqual", "greater_equal"},
                                      {"Less", "less"},
                                      {"LessOrEqual", "less_equal"},
                                      {"Mul", "mul"},
                                      {"Or", "or"},
                                      {"Sub", "sub"},
                                      {"Xor", "xor"}}) {
    table.emplace(name, same(op, 2));
  }
}

}  // namespace

Table elementwise_operators() {
  Table table = {
      {"BitCast", {bit_cast}},
      {"BitShift", {bit_shift}},
      {"Cast", {[](Call& node) { return cast_to(node, dtype_with_code(node.integer("to"))); }, 6, {}, true}},
      {"CastLike", {[](Call& node) { return cast_to(node, node.operand(1).dtype()); }}},
      {"Celu", {celu}},
      {"Clip", {.translate = clip, .folds = true}},
      {"Dropout", {dropout, 7, {2}}},
      {"Elu", {[](Call& node) { return elu(node.value(0), node.real("alpha", 1)); }}},
      {"GeGLU", gated(gelu)},
      {"Gelu", {gelu}},
      {"HardSigmoid", {hard_sigmoid}},
      {"Identity", {.translate = [](Call& node) { return node.operand(0); }, .folds = true}},
      {"IsInf", {is_inf}},
      {"LeakyRelu", {leaky_relu}},
      {"Max", variadic("max")},
      {"Mean", {mean}},
      {"Min", variadic("min")},
      {"Mod", {.translate = mod, .folds = true}},
      {"PRelu", same("prelu", 2, broadcasting_opset)},
      {"Pow", {power}},
      {"Selu", {selu, 6}},
      {"Shrink", {shrink}},
      {"Sum", variadic("add")},
      {"SwiGLU", gated(swish)},
      {"Swish", {swish}},
      {"ThresholdedRelu", {thresholded_relu}},
      {"Where", {.translate = where, .folds = true}},
  };
  add_direct(table);
  return table;
}

}  // namespace ckw::onnx
