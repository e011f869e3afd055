#include "support/maths_functions.h"

#include <cmath>

namespace ckw::test {
namespace {

template <Tile (*function)(const Operand&)>
Tile of_first(const Operand& x, const Operand&) {
  return function(x);
}

template <long double (*function)(long double)>
long double of_first(long double x, long double) {
  return function(x);
}

long double rsqrtl(long double x) { return 1 / sqrtl(x); }

}  // namespace

const std::vector<MathsFunction>& maths_functions() {
  static const std::vector<MathsFunction> functions{
      {"sqrt", of_first<sqrt>, of_first<sqrtl>, 3},
      {"rsqrt", of_first<rsqrt>, of_first<rsqrtl>, 2},
      {"cbrt", of_first<cbrt>, of_first<cbrtl>, 2},
      {"exp", of_first<exp>, of_first<expl>, 3, 1.5},
      {"exp2", of_first<exp2>, of_first<exp2l>, 3, 1.5},
      {"expm1", of_first<expm1>, of_first<expm1l>, 3, 2},
      {"log", of_first<log>, of_first<logl>, 3, 1.5},
      {"log2", of_first<log2>, of_first<log2l>, 3, 1.5},
      {"log10", of_first<log10>, of_first<log10l>, 3, 1.5},
      {"log1p", of_first<log1p>, of_first<log1pl>, 2, 1.5},
      {"sin", of_first<sin>, of_first<sinl>, 4, 2.5},
      {"cos", of_first<cos>, of_first<cosl>, 4, 2.5},
      {"tan", of_first<tan>, of_first<tanl>, 5, 2},
      {"asin", of_first<asin>, of_first<asinl>, 4},
      {"acos", of_first<acos>, of_first<acosl>, 4},
      {"atan", of_first<atan>, of_first<atanl>, 5},
      {"sinh", of_first<sinh>, of_first<sinhl>, 4},
      {"cosh", of_first<cosh>, of_first<coshl>, 4},
      {"tanh", of_first<tanh>, of_first<tanhl>, 5, 3},
      {"asinh", of_first<asinh>, of_first<asinhl>, 4},
      {"acosh", of_first<acosh>, of_first<acoshl>, 4},
      {"atanh", of_first<atanh>, of_first<atanhl>, 5},
      {"erf", of_first<erf>, of_first<erfl>, 16, 4},
      {"erfc", of_first<erfc>, of_first<erfcl>, 16, 5},
      {"lgamma", of_first<lgamma>, of_first<lgammal>, 16},
      {"tgamma", of_first<tgamma>, of_first<tgammal>, 16},
      {"pow", pow, powl, 16, 1.5},
      {"hypot", hypot, hypotl, 4},
      {"atan2", atan2, atan2l, 6},
  };
  return functions;
}

}  // namespace ckw::test
