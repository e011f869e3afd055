// Elementwise operators. Each is a tile function, and the writer's own rules give its type.
#include <algorithm>
#include <array>

#include "ckw/ops/activations.h"
#include "ckw/ops/movement.h"
#include "core/fail.h"
#include "graph/definitions.h"

namespace ckw::graph {
namespace {

using AttributeKind = AttributeInfo::Kind;

// Instructions for each vector.
constexpr int cheap = 1;
constexpr int slow = 5;
constexpr int dear = 16;

struct Plain {
  std::string_view name;
  int inputs;
  std::shared_ptr<const Function> function;
  std::string_view summary{};
};

template <typename Function>
using Named = std::initializer_list<std::pair<std::string_view, Function*>>;

std::shared_ptr<const Function> shared(int cost, TileFunction apply, bool exact_inputs = false) {
  return std::make_shared<const Function>(Function{std::move(apply), cost, exact_inputs});
}

void add_unary(std::vector<Plain>& all, int cost, Named<Tile(const Operand&)> functions) {
  for (const auto& entry : functions)
    all.push_back(
        {entry.first, 1, shared(cost, [apply = entry.second](const Tiles& x) { return apply(x[0]); })});
}

void add_binary(std::vector<Plain>& all, int cost, Named<Tile(const Operand&, const Operand&)> functions,
                bool exact_inputs = false) {
  for (const auto& entry : functions)
    all.push_back(
        {entry.first, 2,
         shared(cost, [apply = entry.second](const Tiles& x) { return apply(x[0], x[1]); }, exact_inputs)});
}

std::vector<Plain> list_plain() {
  std::vector<Plain> all;
  add_unary(all, cheap,
            {{"neg", ckw::operator-}, {"abs", ckw::abs}, {"sign", ckw::sign}, {"bit_not", ckw::operator~},
             {"not", ckw::operator!}, {"isnan", ckw::isnan}, {"isinf", ckw::isinf}, {"isfinite", ckw::isfinite},
             {"signbit", ckw::signbit}, {"floor", ckw::floor}, {"ceil", ckw::ceil}, {"trunc", ckw::trunc},
             {"rint", ckw::rint}, {"relu", ops::relu}});
  add_unary(all, slow,
            {{"popcount", ckw::popcount},
             {"clz", ckw::clz},
             {"round", ckw::round},
             {"sqrt", ckw::sqrt},
             {"rsqrt", ckw::rsqrt},
             {"hard_swish", ops::hard_swish},
             {"softsign", ops::softsign}});
  add_unary(all, dear,
            {{"cbrt", ckw::cbrt},
             {"exp", ckw::exp},
             {"exp2", ckw::exp2},
             {"expm1", ckw::expm1},
             {"log", ckw::log},
             {"log2", ckw::log2},
             {"log10", ckw::log10},
             {"log1p", ckw::log1p},
             {"sin", ckw::sin},
             {"cos", ckw::cos},
             {"tan", ckw::tan},
             {"asin", ckw::asin},
             {"acos", ckw::acos},
             {"atan", ckw::atan},
             {"sinh", ckw::sinh},
             {"cosh", ckw::cosh},
             {"tanh", ckw::tanh},
             {"asinh", ckw::asinh},
             {"acosh", ckw::acosh},
             {"atanh", ckw::atanh},
             {"erf", ckw::erf},
             {"erfc", ckw::erfc},
             {"lgamma", ckw::lgamma},
             {"tgamma", ckw::tgamma},
             {"selu", ops::selu},
             {"sigmoid", ops::sigmoid},
             {"silu", ops::silu},
             {"softplus", ops::softplus},
             {"mish", ops::mish},
             {"gelu", ops::gelu},
             {"gelu_tanh", ops::gelu_tanh}});
  add_binary(all, cheap,
             {{"add", ckw::operator+}, {"sub", ckw::operator-}, {"mul", ckw::operator*}, {"min", ckw::min},
              {"max", ckw::max}, {"fmin", ckw::fmin}, {"fmax", ckw::fmax}, {"copysign", ckw::copysign},
              {"bit_and", ckw::operator&}, {"bit_or", ckw::operator|}, {"bit_xor", ckw::operator^},
              {"shift_left", ckw::operator<<}, {"shift_right", ckw::operator>>}, {"and", ckw::operator&&},
              {"or", ckw::operator||}});
  // One side may have been stored and the other not, yet a value must equal itself.
  add_binary(all, cheap, {{"equal", ckw::operator==},
              {"not_equal", ckw::operator!=}, {"less", ckw::operator<}, {"less_equal", ckw::operator<=},
              {"greater", ckw::operator>}, {"greater_equal", ckw::operator>=}}, true);
  add_binary(all, slow, {{"div", ckw::operator/}, {"mul_hi", ckw::mul_hi}});
  add_binary(all, dear,
             {{"rem", ckw::operator%}, {"floor_div", ckw::floor_div}, {"floor_mod", ckw::floor_mod},
              {"ceil_div", ckw::ceil_div}, {"pow", ckw::pow}, {"atan2", ckw::atan2}, {"hypot", ckw::hypot}});
  all.insert(
      all.end(),
      {{"identity", 1, shared(0, [](const Tiles& x) { return x[0]; }), "(x): x."},
       {"reciprocal", 1, shared(slow, [](const Tiles& x) { return 1.0 / x[0]; }), "(x): 1 / x, as a float."},
       {"xor", 2, shared(cheap, [](const Tiles& x) { return (!x[0]) != (!x[1]); }),
        "(a, b): whether just one is true."},
       {"prelu", 2, shared(slow, [](const Tiles& x) { return ops::leaky_relu(x[0], x[1]); }),
        "(x, slope): x, or x * slope where it is negative."},
       {"fma", 3, shared(cheap, [](const Tiles& x) { return fma(x[0], x[1], x[2]); })},
       {"clamp", 3, shared(cheap, [](const Tiles& x) { return clamp(x[0], x[1], x[2]); })},
       {"select", 3, shared(cheap, [](const Tiles& x) { return ckw::select(x[0], x[1], x[2]); })},
       {"quantize", 3,
        shared(
            dear, [](const Tiles& x) { return ops::quantize(x[0], x[1], x[2], x[2].dtype()); }, true),
        "(x, scale, zero_point): x / scale, rounded to even, plus the zero point, saturated to its type."},
       {"dequantize", 3, shared(slow, [](const Tiles& x) { return ops::dequantize(x[0], x[1], x[2]); }),
        "(q, scale, zero_point): (q - zero_point) * scale, in the type of the scale."}});
  return all;
}

const std::vector<Plain>& plain_operators() {
  static const std::vector<Plain> all = list_plain();
  return all;
}

/// Arithmetic on narrow floats gives f32. A graph keeps the narrow type, unless a tensor of another widens
/// it.
DType narrowed(const Use& use, DType computed) {
  std::optional<DType> narrow;
  for (const Value& input : use.in) {
    const Primitive& operand = use.primitive(input);
    const bool is_number = operand.kind == Kind::constant && operand.rank() == 0 && operand.dtype == f32;
    if (!is_float(operand.dtype) || is_number) continue;
    if (narrow.value_or(operand.dtype) != operand.dtype) return computed;
    narrow = operand.dtype;
  }
  return computed == f32 ? narrow.value_or(f32) : computed;
}

Value cast_node(const Use& use) {
  constexpr std::array roundings{"standard", "nearest_even", "toward_zero", "up", "down"};
  const DType type = use.dtype("dtype");
  const CastOptions options{.rounding = static_cast<Rounding>(
                                std::ranges::find(roundings, use.text("rounding")) - roundings.begin()),
                            .saturate = use.flag("saturate")};
  return add_map(use, "cast", shared(cheap, [=](const Tiles& x) { return ckw::cast(x[0], type, options); }));
}

Definition with_reals(std::string_view name, int cost, std::vector<AttributeInfo> attributes,
                      Tile (*apply)(const Tile&, const Settings&)) {
  return define({.name = name, .attributes = std::move(attributes)}, [=](const Use& use) {
    return add_map(use, name, shared(cost, [apply, given = use.attributes](const Tiles& x) {
                     return apply(x[0], Settings(given));
                   }));
  });
}

}  // namespace

Value add_map(const Use& use, std::string_view op, std::shared_ptr<const Function> function) {
  KernelWriter w("types", Target::named("opencl-cpu"));
  Tiles operands;
  std::vector<DType> types;
  for (const Value& input : use.in) operands.push_back(w.constant(types.emplace_back(input.dtype()), 0));
  if (function->exact_inputs) {
    function = shared(function->cost, [types, apply = function->apply](Tiles x) {
      std::ranges::transform(x, types, x.begin(),
                             [](const Tile& tile, DType type) { return ckw::cast(tile, type); });
      return apply(x);
    });
  }
  DType type = function->apply(operands).dtype(use.where);
  if (op != "cast" && op != "bit_cast") type = narrowed(use, type);
  return use.add({.op = op,
                  .dtype = type,
                  .shape = use.joint_shape(use.in),
                  .attributes = use.attributes,
                  .function = std::move(function)},
                 use.in);
}

std::shared_ptr<const Function> function_of(std::string_view op) {
  return std::ranges::find(plain_operators(), op, &Plain::name)->function;
}

void define_elementwise(Definitions& all) {
  for (const Plain& plain : plain_operators()) {
    all.push_back(define({plain.name, plain.inputs, plain.inputs, {}, plain.summary},
                         [&plain](const Use& use) { return add_map(use, plain.name, plain.function); }));
  }
  all.push_back(
      with_reals("leaky_relu", slow, {{"slope", AttributeKind::real, 0.01}},
                 [](const Tile& x, const Settings& s) { return ops::leaky_relu(x, s.real("slope")); }));
  all.push_back(with_reals("elu", dear, {{"alpha", AttributeKind::real, 1.0}},
                           [](const Tile& x, const Settings& s) { return ops::elu(x, s.real("alpha")); }));
  all.push_back(with_reals("hard_sigmoid", slow,
                           {{"slope", AttributeKind::real, 1.0 / 6}, {"offset", AttributeKind::real, 0.5}},
                           [](const Tile& x, const Settings& s) {
                             return ops::hard_sigmoid(x, s.real("slope"), s.real("offset"));
                           }));
  all.push_back(define({.name = "cast",
                        .attributes = {{"dtype", AttributeKind::dtype},
                                       {"rounding",
                                        AttributeKind::text,
                                        "standard",
                                        {"standard", "nearest_even", "toward_zero", "up", "down"}},
                                       {"saturate", AttributeKind::boolean, false}}},
                       cast_node));
  all.push_back(
      define({.name = "bit_cast", .attributes = {{"dtype", AttributeKind::dtype}}}, [](const Use& use) {
        const DType type = use.dtype("dtype");
        return add_map(use, "bit_cast",
                       shared(cheap, [=](const Tiles& x) { return bit_cast(x[0], type); }, true));
      }));
}

}  // namespace ckw::graph
