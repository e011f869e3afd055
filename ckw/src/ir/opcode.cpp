#include "ir/opcode.h"

#include <array>
#include <cstddef>

namespace ckw {
namespace {

using enum Domain;

// In the order of Opcode.
constexpr std::array op_table{
    OpInfo{"+", 2, numbers, false, 1, ""},
    OpInfo{"-", 2, numbers, false, 1, ""},
    OpInfo{"*", 2, numbers, false, 1, ""},
    OpInfo{"/", 2, numbers, false, 8, ""},
    OpInfo{"%", 2, numbers, false, 12, "fmod"},
    OpInfo{"floor_div", 2, numbers, false, 12, ""},
    OpInfo{"floor_mod", 2, numbers, false, 14, ""},
    OpInfo{"-", 1, numbers, false, 1, ""},
    OpInfo{"abs", 1, numbers, false, 1, "fabs"},
    OpInfo{"sign", 1, numbers, false, 3, ""},
    OpInfo{"min", 2, numbers, false, 2, ""},
    OpInfo{"max", 2, numbers, false, 2, ""},
    OpInfo{"ceil_div", 2, integers, false, 12, ""},
    OpInfo{"mul_hi", 2, integers, false, 3, ""},
    OpInfo{"<<", 2, integers, false, 1, ""},
    OpInfo{">>", 2, integers, false, 1, ""},
    OpInfo{"popcount", 1, integers, false, 2, ""},
    OpInfo{"clz", 1, integers, false, 2, ""},
    OpInfo{"&", 2, bits, false, 1, ""},
    OpInfo{"|", 2, bits, false, 1, ""},
    OpInfo{"^", 2, bits, false, 1, ""},
    OpInfo{"~", 1, bits, false, 1, ""},
    OpInfo{"==", 2, all, true, 1, ""},
    OpInfo{"!=", 2, all, true, 1, ""},
    OpInfo{"<", 2, all, true, 1, ""},
    OpInfo{"<=", 2, all, true, 1, ""},
    OpInfo{">", 2, all, true, 1, ""},
    OpInfo{">=", 2, all, true, 1, ""},
    OpInfo{"isnan", 1, floats, true, 1, "isnan"},
    OpInfo{"isinf", 1, floats, true, 1, "isinf"},
    OpInfo{"isfinite", 1, floats, true, 1, "isfinite"},
    OpInfo{"signbit", 1, floats, true, 1, "signbit"},
    OpInfo{"fma", 3, floats, false, 1, "fma"},
    OpInfo{"fmin", 2, floats, false, 2, "fmin"},
    OpInfo{"fmax", 2, floats, false, 2, "fmax"},
    OpInfo{"copysign", 2, floats, false, 2, "copysign"},
    OpInfo{"floor", 1, floats, false, 1, "floor"},
    OpInfo{"ceil", 1, floats, false, 1, "ceil"},
    OpInfo{"trunc", 1, floats, false, 1, "trunc"},
    OpInfo{"rint", 1, floats, false, 1, "rint"},
    OpInfo{"round", 1, floats, false, 3, "round"},
    OpInfo{"sqrt", 1, floats, false, 8, "sqrt"},
    OpInfo{"rsqrt", 1, floats, false, 8, "rsqrt"},
    OpInfo{"cbrt", 1, floats, false, 25, "cbrt"},
    OpInfo{"hypot", 2, floats, false, 25, "hypot"},
    OpInfo{"pow", 2, floats, false, 60, "pow"},
    OpInfo{"exp", 1, floats, false, 15, "exp"},
    OpInfo{"exp2", 1, floats, false, 15, "exp2"},
    OpInfo{"expm1", 1, floats, false, 25, "expm1"},
    OpInfo{"log", 1, floats, false, 25, "log"},
    OpInfo{"log2", 1, floats, false, 25, "log2"},
    OpInfo{"log10", 1, floats, false, 25, "log10"},
    OpInfo{"log1p", 1, floats, false, 25, "log1p"},
    OpInfo{"sin", 1, floats, false, 25, "sin"},
    OpInfo{"cos", 1, floats, false, 25, "cos"},
    OpInfo{"tan", 1, floats, false, 25, "tan"},
    OpInfo{"asin", 1, floats, false, 25, "asin"},
    OpInfo{"acos", 1, floats, false, 25, "acos"},
    OpInfo{"atan", 1, floats, false, 25, "atan"},
    OpInfo{"atan2", 2, floats, false, 25, "atan2"},
    OpInfo{"sinh", 1, floats, false, 25, "sinh"},
    OpInfo{"cosh", 1, floats, false, 25, "cosh"},
    OpInfo{"tanh", 1, floats, false, 25, "tanh"},
    OpInfo{"asinh", 1, floats, false, 25, "asinh"},
    OpInfo{"acosh", 1, floats, false, 25, "acosh"},
    OpInfo{"atanh", 1, floats, false, 25, "atanh"},
    OpInfo{"erf", 1, floats, false, 25, "erf"},
    OpInfo{"erfc", 1, floats, false, 40, "erfc"},
    OpInfo{"lgamma", 1, floats, false, 80, "lgamma"},
    OpInfo{"tgamma", 1, floats, false, 80, "tgamma"},
    OpInfo{"exp2_flushed", 1, floats, false, 15, ""},
    OpInfo{"select", 3, all, false, 1, ""},
};
static_assert(op_table.size() == static_cast<std::size_t>(Opcode::select) + 1);

}  // namespace

const OpInfo& op_info(Opcode opcode) { return op_table[static_cast<std::size_t>(opcode)]; }

}  // namespace ckw
