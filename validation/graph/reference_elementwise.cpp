// The definitions of the elementwise operators, and of rounding.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "graph/definitions.h"
#include "support/float_format.h"

namespace ckw::graph::test {
namespace {

using Wide = __int128;
using Bits = unsigned __int128;

/// Between the values of `dtype` around `value`.
Real spacing(Real value, DType dtype) {
  const ckw::test::FloatFormat format = ckw::test::float_format(dtype);
  const int exponent =
      std::max(value == 0 ? format.least_exponent : std::ilogb(value), format.least_exponent);
  return std::ldexp(1.0L, exponent - format.bits + 1);
}

Real whole(Real value, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return std::trunc(value);
    case Rounding::up: return std::ceil(value);
    case Rounding::down: return std::floor(value);
    default: return std::rint(value);
  }
}

Real wrapped(Wide value, DType dtype) {
  if (dtype == boolean) return value != 0 ? 1 : 0;
  const int spare = 128 - bit_size(dtype);
  const Bits high = static_cast<Bits>(value) << spare;
  return is_signed(dtype) ? static_cast<Real>(static_cast<Wide>(high) >> spare)
                          : static_cast<Real>(high >> spare);
}

enum class Accuracy : std::uint8_t {
  exact,     ///< Rounded once, at most.
  relative,  ///< As a maths function.
  absolute,  ///< A formula that may cancel: its error is in proportion to its operands.
};

struct Function {
  HostFunction real;
  Accuracy accuracy = Accuracy::exact;
};

/// The most that `function` moves while its operands stay within their errors.
double spread(const HostFunction& function, const std::array<Bounded, 3>& x, Real centre) {
  double most = 0;
  for (unsigned corner = 0; corner < 8; ++corner) {
    std::array<Real, 3> at{};
    bool repeated = false;
    for (std::size_t i = 0; i < 3; ++i) {
      const bool above = (corner >> i) % 2 == 1;
      repeated = repeated || (above && x[i].error == 0);
      at[i] = x[i].error == 0 ? x[i].value : x[i].value + (above ? x[i].error : -x[i].error);
    }
    if (repeated) continue;
    const Real moved = function(at[0], at[1], at[2]);
    if (moved == centre || (std::isnan(moved) && std::isnan(centre))) continue;
    if (!std::isfinite(moved - centre)) return unknown;
    most = std::max(most, static_cast<double>(std::abs(moved - centre)));
  }
  return most;
}

Bounded apply(const Function& function, DType dtype, const std::array<Bounded, 3>& x) {
  Bounded y{function.real(x[0].value, x[1].value, x[2].value)};
  const double given = x[0].error + x[1].error + x[2].error;
  if (given > 0) y.error = given < unknown ? spread(function.real, x, y.value) : unknown;
  if (function.accuracy != Accuracy::exact && std::isfinite(y.value)) {
    Real scale = std::abs(y.value);
    if (function.accuracy == Accuracy::absolute) {
      for (const Bounded& operand : x) scale += std::isfinite(operand.value) ? std::abs(operand.value) : 0;
    }
    y.error += static_cast<double>(32 * roundoff(compute_type(dtype)) * scale);
  }
  if (!is_float(dtype) && y.error > 0) y.error = unknown;
  return y;
}

/// Before the result is held in its type.
Estimate apply(const Function& function, DType dtype, const Estimates& operands) {
  return tabulate(dtype, broadcast_dims(operands), [&](const Extents& index) {
    std::array<Bounded, 3> x{};
    for (std::size_t i = 0; i < operands.size(); ++i) x.at(i) = operands[i].at(index);
    return apply(function, dtype, x);
  });
}

Real greater_of(Real a, Real b) { return a > b || std::isnan(a) ? a : b; }
Real lesser_of(Real a, Real b) { return a < b || std::isnan(a) ? a : b; }
Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }
Real soft_plus(Real x) { return x > 50 ? x : std::log1p(std::exp(x)); }
Real unit_ramp(Real x) { return lesser_of(greater_of(x, 0), 1); }
Real modulo(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

using Functions = std::map<std::string, Function>;

struct Adder {
  Functions& all;
  Accuracy accuracy;

  void operator()(const char* name, Real (*f)(Real)) const {
    all[name] = {[f](Real x, Real, Real) { return f(x); }, accuracy};
  }
  void operator()(const char* name, Real (*f)(Real, Real)) const {
    all[name] = {[f](Real a, Real b, Real) { return f(a, b); }, accuracy};
  }
  void operator()(const char* name, Real (*f)(Real, Real, Real)) const { all[name] = {f, accuracy}; }
};

void add_exact(const Adder& add) {
  add("add", [](Real a, Real b) { return a + b; });
  add("sub", [](Real a, Real b) { return a - b; });
  add("mul", [](Real a, Real b) { return a * b; });
  add("fma", fmal);
  add("rem", fmodl);
  add("floor_mod", modulo);
  add("floor_div", [](Real a, Real b) { return std::floor(a / b); });
  add("ceil_div", [](Real a, Real b) { return std::ceil(a / b); });
  add("min", lesser_of);
  add("max", greater_of);
  add("fmin", fminl);
  add("fmax", fmaxl);
  add("copysign", copysignl);
  add("clamp", [](Real x, Real low, Real high) { return lesser_of(greater_of(x, low), high); });
  add("select", [](Real condition, Real a, Real b) { return condition != 0 ? a : b; });
  add("prelu", [](Real x, Real slope) { return x < 0 ? x * slope : x; });
  add("identity", [](Real x) { return x; });
  add("neg", [](Real x) { return -x; });
  add("abs", fabsl);
  add("sign", [](Real x) { return x > 0 ? 1 : x < 0 ? -1 : x; });
  add("relu", [](Real x) { return greater_of(x, 0); });
  add("floor", floorl);
  add("ceil", ceill);
  add("trunc", truncl);
  add("rint", rintl);
  add("round", roundl);
}

void add_tests(const Adder& add) {
  add("equal", [](Real a, Real b) -> Real { return a == b; });
  add("not_equal", [](Real a, Real b) -> Real { return a != b; });
  add("less", [](Real a, Real b) -> Real { return a < b; });
  add("less_equal", [](Real a, Real b) -> Real { return a <= b; });
  add("greater", [](Real a, Real b) -> Real { return a > b; });
  add("greater_equal", [](Real a, Real b) -> Real { return a >= b; });
  add("and", [](Real a, Real b) -> Real { return a != 0 && b != 0; });
  add("or", [](Real a, Real b) -> Real { return a != 0 || b != 0; });
  add("xor", [](Real a, Real b) -> Real { return (a != 0) != (b != 0); });
  add("not", [](Real x) -> Real { return x == 0; });
  add("isnan", [](Real x) -> Real { return std::isnan(x); });
  add("isinf", [](Real x) -> Real { return std::isinf(x); });
  add("isfinite", [](Real x) -> Real { return std::isfinite(x); });
  add("signbit", [](Real x) -> Real { return std::signbit(x); });
}

void add_maths(const Adder& add) {
  const std::map<const char*, Real (*)(Real)> unary{
      {"sqrt", sqrtl}, {"cbrt", cbrtl},   {"exp", expl},     {"exp2", exp2l},   {"expm1", expm1l},
      {"log", logl},   {"log2", log2l},   {"log10", log10l}, {"log1p", log1pl}, {"sin", sinl},
      {"cos", cosl},   {"tan", tanl},     {"asin", asinl},   {"acos", acosl},   {"atan", atanl},
      {"sinh", sinhl}, {"cosh", coshl},   {"tanh", tanhl},   {"asinh", asinhl}, {"acosh", acoshl},
      {"erf", erfl},   {"atanh", atanhl}, {"erfc", erfcl}};
  for (const auto& [name, function] : unary) add(name, function);
  add("div", [](Real a, Real b) { return a / b; });
  add("pow", powl);
  add("atan2", atan2l);
  add("hypot", hypotl);
  add("rsqrt", [](Real x) { return 1 / std::sqrt(x); });
  add("reciprocal", [](Real x) { return 1 / x; });
  add("sigmoid", logistic);
  add("silu", [](Real x) { return x * logistic(x); });
  add("softplus", soft_plus);
  add("softsign", [](Real x) { return x / (1 + std::abs(x)); });
  add("mish", [](Real x) { return x * std::tanh(soft_plus(x)); });
  add("selu", [](Real x) { return 1.0507009873554805L * (x < 0 ? 1.6732632423543772L * std::expm1(x) : x); });
}

void add_formulas(const Adder& add) {
  add("lgamma", lgammal);
  add("tgamma", tgammal);
  add("hard_swish", [](Real x) { return x * unit_ramp((x / 6) + 0.5L); });
  add("gelu", [](Real x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<Real>)); });
  add("gelu_tanh", [](Real x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<Real>) * (x + (0.044715L * x * x * x))));
  });
}

const Functions& functions() {
  static const Functions table = [] {
    Functions all;
    add_exact({all, Accuracy::exact});
    add_tests({all, Accuracy::exact});
    add_maths({all, Accuracy::relative});
    add_formulas({all, Accuracy::absolute});
    return all;
  }();
  return table;
}

Wide times(Wide a, Wide b) { return static_cast<Wide>(static_cast<Bits>(a) * static_cast<Bits>(b)); }
Wide floor_of(Wide a, Wide b) { return b == 0 ? 0 : (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
std::uint64_t low_bits(Wide x, int bits) {
  return static_cast<std::uint64_t>(x) << (64 - bits) >> (64 - bits);
}

/// Those that differ on integers. The last argument is the width.
const std::map<std::string, Wide (*)(Wide, Wide, int)>& integer_functions() {
  static const std::map<std::string, Wide (*)(Wide, Wide, int)> table{
      {"add", [](Wide a, Wide b, int) { return a + b; }},
      {"sub", [](Wide a, Wide b, int) { return a - b; }},
      {"mul", [](Wide a, Wide b, int) { return times(a, b); }},
      {"mul_hi", [](Wide a, Wide b, int bits) { return times(a, b) >> bits; }},
      {"div", [](Wide a, Wide b, int) { return b == 0 ? 0 : a / b; }},
      {"rem", [](Wide a, Wide b, int) { return b == 0 ? 0 : a % b; }},
      {"floor_div", [](Wide a, Wide b, int) { return floor_of(a, b); }},
      {"floor_mod", [](Wide a, Wide b, int) { return b == 0 ? 0 : a - (floor_of(a, b) * b); }},
      {"ceil_div", [](Wide a, Wide b, int) { return -floor_of(-a, b); }},
      {"bit_and", [](Wide a, Wide b, int) { return a & b; }},
      {"bit_or", [](Wide a, Wide b, int) { return a | b; }},
      {"bit_xor", [](Wide a, Wide b, int) { return a ^ b; }},
      {"bit_not", [](Wide a, Wide, int) { return ~a; }},
      {"shift_left", [](Wide a, Wide b, int bits) { return b < 0 || b >= bits ? 0 : a << b; }},
      {"shift_right", [](Wide a, Wide b, int bits) { return a >> (b < 0 || b >= bits ? bits : b); }},
      {"popcount", [](Wide a, Wide, int bits) -> Wide { return std::popcount(low_bits(a, bits)); }},
      {"clz",
       [](Wide a, Wide, int bits) -> Wide { return std::countl_zero(low_bits(a, bits)) - (64 - bits); }},
  };
  return table;
}

Estimate cast_of(const Call& call) {
  const std::map<std::string, Rounding> modes{{"standard", Rounding::standard},
                                              {"nearest_even", Rounding::nearest_even},
                                              {"toward_zero", Rounding::toward_zero},
                                              {"up", Rounding::up},
                                              {"down", Rounding::down}};
  const Rounding rounding = modes.at(call.text("rounding", "standard"));
  const bool wraps =
      !is_float(call.inputs[0].dtype) && !is_float(call.dtype) && !call.flag("saturate", false);
  const auto convert = [&](Real x, Real, Real) {
    return wraps ? wrapped(static_cast<Wide>(x), call.dtype) : converted(x, call.dtype, rounding);
  };
  return apply({convert}, call.dtype, call.inputs);
}

Estimate bit_cast_of(const Call& call) {
  const DType from = call.inputs[0].dtype;
  const auto convert = [&](Real x, Real, Real) -> Real {
    const std::uint64_t bits = is_float(from) ? Number(static_cast<double>(x)).to_bits(from)
                                              : static_cast<std::uint64_t>(static_cast<Wide>(x));
    return is_float(call.dtype) ? Number::from_bits(call.dtype, bits).real() : wrapped(bits, call.dtype);
  };
  return apply({convert}, call.dtype, call.inputs);
}

Estimate quantized(const Call& call) {
  const auto nearest = [&](Real x, Real zero, Real) { return converted(std::rint(x) + zero, call.dtype); };
  const Estimate ratio = compute("div", f32, {call.inputs[0], call.inputs[1]});
  return apply({nearest}, call.dtype, {ratio, call.inputs[2]});
}

}  // namespace

double roundoff(DType dtype) {
  return is_float(dtype) ? std::ldexp(1.0, -ckw::test::float_format(dtype).bits) : 0;
}

Real converted(Real value, DType dtype, Rounding rounding) {
  if (dtype == boolean) return value != 0 ? 1 : 0;
  if (!is_float(dtype)) {
    if (std::isnan(value)) return 0;
    const Real past = std::ldexp(1.0L, bit_size(dtype) - (is_signed(dtype) ? 1 : 0));
    const Real integer = whole(value, rounding == Rounding::standard ? Rounding::toward_zero : rounding);
    return std::clamp(integer, is_signed(dtype) ? -past : 0, past - 1);
  }
  const Real greatest = ckw::test::float_format(dtype).greatest;
  if (size_of(dtype) == 1 && std::abs(value) > greatest) return std::copysign(greatest, value);
  if (!std::isfinite(value)) return value;
  const Real step = spacing(value, dtype);
  const Real result = whole(value / step, rounding) * step;
  if (std::abs(result) <= greatest) return result;
  const bool inward = whole(std::copysign(0.75L, value), rounding) == 0;
  return std::copysign(inward ? greatest : HUGE_VALL, value);
}

Bounded held_as(Bounded x, DType dtype) {
  if (!is_float(dtype)) return {wrapped(static_cast<Wide>(x.value), dtype), x.error > 0 ? unknown : 0};
  if (!std::isfinite(x.value) || (x.error == 0 && converted(x.value, dtype) == x.value)) return x;
  const Real reach = std::abs(x.value) + x.error;
  if (reach > ckw::test::float_format(dtype).greatest) return {x.value, unknown};
  // A narrow float may be rounded to f32 first, and a device may flush what is subnormal there.
  const DType wide = compute_type(dtype);
  const Real first = wide == dtype ? 0 : spacing(reach, wide) / 2;
  const Real flushed = std::ldexp(1.0L, ckw::test::float_format(wide).least_exponent);
  return {x.value, x.error + static_cast<double>((spacing(reach, dtype) / 2) + first + flushed)};
}

Estimate held_as(Estimate x, DType dtype) {
  x.dtype = dtype;
  for (Bounded& element : x.elements) element = held_as(element, dtype);
  return x;
}

Estimate compute(const std::string& op, DType dtype, const Estimates& operands) {
  if (is_float(dtype) || !integer_functions().contains(op))
    return held_as(apply(functions().at(op), dtype, operands), dtype);
  const auto function = integer_functions().at(op);
  const auto exact = [&](Real a, Real b, Real) {
    return wrapped(function(static_cast<Wide>(a), static_cast<Wide>(b), bit_size(dtype)), dtype);
  };
  return apply({exact}, dtype, operands);
}

Estimate compute(const HostFunction& function, DType dtype, const Estimates& operands) {
  return held_as(apply({function, Accuracy::absolute}, dtype, operands), dtype);
}

void define_elementwise(Definitions& all) {
  const auto plain = [](const Call& call) {
    return Estimates{compute(call.node.op, call.dtype, call.inputs)};
  };
  for (const auto& entry : functions()) all[entry.first] = plain;
  for (const auto& entry : integer_functions()) all[entry.first] = plain;

  const auto formula = [&](const char* name, Real (*function)(const Call&, Real, Real, Real)) {
    all[name] = [function](const Call& call) {
      return Estimates{compute(std::bind_front(function, std::cref(call)), call.dtype, call.inputs)};
    };
  };
  formula("leaky_relu",
          [](const Call& call, Real x, Real, Real) { return x < 0 ? x * call.real("slope", 0.01) : x; });
  formula("elu", [](const Call& call, Real x, Real, Real) {
    return x < 0 ? std::expm1(x) * call.real("alpha", 1) : x;
  });
  formula("hard_sigmoid", [](const Call& call, Real x, Real, Real) {
    return unit_ramp((x * call.real("slope", 1.0 / 6)) + call.real("offset", 0.5));
  });
  formula("dequantize", [](const Call&, Real q, Real scale, Real zero) { return (q - zero) * scale; });
  all["cast"] = [](const Call& call) { return Estimates{cast_of(call)}; };
  all["bit_cast"] = [](const Call& call) { return Estimates{bit_cast_of(call)}; };
  all["quantize"] = [](const Call& call) { return Estimates{quantized(call)}; };
}

}  // namespace ckw::graph::test
