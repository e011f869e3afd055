#include "core/identifiers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include "core/ascii.h"

namespace ckw {
namespace {

constexpr std::uint64_t hash_of(std::string_view name) {
  std::uint64_t hash = 0;
  for (const char c : name) hash = hash * 131 + static_cast<unsigned char>(c);
  return hash;
}

/// Names are looked up by hash alone: a collision only costs a name an underscore.
template <std::size_t size>
constexpr auto name_set(const std::array<std::string_view, size>& names) {
  std::array<std::uint64_t, size> hashes{};
  std::ranges::transform(names, hashes.begin(), hash_of);
  std::ranges::sort(hashes);
  return hashes;
}

// clang-format off
/// Keywords, built-in functions and variables, and macros in lower case.
constexpr auto words = name_set(std::to_array<std::string_view>({
    "abs", "abs_diff", "add_sat", "addrspace_cast", "alignas", "alignof", "all", "and", "and_eq", "any",
    "asm", "assert", "auto", "barrier", "bitand", "bitor", "bitselect", "blockDim", "blockIdx", "bool",
    "break", "case", "catch", "char16_t", "char32_t", "char8_t", "clamp", "class", "clz", "co_await",
    "co_return", "co_yield", "compl", "complex", "concept", "const", "const_cast", "constant", "consteval",
    "constexpr", "constinit", "continue", "cross", "ctz", "decltype", "default", "defined", "degrees",
    "delete", "dim3", "do", "dot", "dynamic_cast", "else", "enqueue_kernel", "enqueue_marker", "enum",
    "errno", "explicit", "export", "extern", "false", "fast_distance", "fast_length", "fast_normalize",
    "for", "fpclassify", "friend", "generic", "global", "goto", "gridDim", "hadd", "i386", "if",
    "imaginary", "inline", "iscanonical", "iseqsig", "isequal", "isfinite", "isgreater", "isgreaterequal",
    "isinf", "isless", "islessequal", "islessgreater", "isnan", "isnormal", "isnotequal", "isordered",
    "issignaling", "issubnormal", "isunordered", "iszero", "kernel", "kernel_exec", "linux", "local", "mad",
    "mad24", "mad_hi", "mad_sat", "main", "math_errhandling", "max", "mem_fence", "min", "mul24", "mul_hi",
    "mutable", "namespace", "new", "noexcept", "normalize", "not", "not_eq", "nullptr", "offsetof",
    "operator", "or", "or_eq", "pipe", "popcount", "prefetch", "printf", "private", "protected", "public",
    "radians", "read_mem_fence", "read_only", "read_write", "register", "reinterpret_cast", "requires",
    "restrict", "return", "rhadd", "rotate", "select", "shuffle", "shuffle2", "signbit", "signed", "sizeof",
    "smoothstep", "static", "static_assert", "static_cast", "std", "stderr", "stdin", "stdout", "struct",
    "sub_sat", "switch", "template", "this", "threadIdx", "thread_local", "throw", "to_global", "to_local",
    "to_private", "true", "try", "typedef", "typeid", "typename", "typeof", "uniform", "union", "unix",
    "unsigned", "upsample", "using", "vec_step", "virtual", "void", "volatile", "wait_group_events",
    "warpSize", "while", "write_mem_fence", "write_only", "xor", "xor_eq",
}));
/// Each also has a form that ends in f, and one in l.
constexpr auto maths = name_set(std::to_array<std::string_view>({
    "acos", "acosh", "acospi", "asin", "asinh", "asinpi", "atan", "atan2", "atan2pi", "atanh", "atanpi",
    "cbrt", "ceil", "copysign", "cos", "cosh", "cospi", "erf", "erfc", "erfcinv", "erfcx", "erfinv", "exp",
    "exp10", "exp2", "expm1", "fabs", "fdim", "floor", "fma", "fmax", "fmin", "fmod", "fract", "frexp",
    "hypot", "ilogb", "ldexp", "lgamma", "lgamma_r", "llrint", "llround", "log", "log10", "log1p", "log2",
    "logb", "lrint", "lround", "maxmag", "minmag", "modf", "nan", "nearbyint", "nextafter", "nexttoward",
    "normcdf", "normcdfinv", "pow", "pown", "powr", "rcbrt", "remainder", "remquo", "rhypot", "rint",
    "rootn", "round", "rsqrt", "scalbln", "scalbn", "sin", "sincos", "sincospi", "sinh", "sinpi", "sqrt",
    "tan", "tanh", "tanpi", "tgamma", "trunc",
}));
/// Each also has vector forms.
constexpr auto scalar_types = std::to_array<std::string_view>({
    "bool", "char", "double", "float", "half", "int", "long", "longlong", "quad", "short", "uchar", "uint",
    "ulong", "ulonglong", "ushort",
});
/// Families of built-in functions and macros.
constexpr auto prefixes = std::to_array<std::string_view>({
    "as_", "async_work_group_", "atom_", "atomic", "cl_", "clk_", "convert_", "cuda", "get_", "half_",
    "intel_", "make_", "memory_order", "memory_scope", "native_", "pocl_", "read_image", "sub_group_",
    "vload", "vstore", "work_group_", "write_image",
});
/// The C library, which nvcc declares in every file, and built-in functions that are also plain nouns.
constexpr auto library = name_set(std::to_array<std::string_view>({
    "a64l", "abort", "access", "alloca", "asctime", "atexit", "atof", "atoi", "atol", "atoll", "basename",
    "bcmp", "bcopy", "bsearch", "bzero", "calloc", "clearenv", "clock", "clock64", "ctime", "daylight",
    "difftime", "distance", "div", "drand48", "drem", "ecvt", "exit", "fadd", "fclose", "fcvt", "fdiv",
    "fdivide", "feof", "ferror", "fflush", "ffs", "fgetc", "fgets", "finite", "fmul", "fopen", "fprintf",
    "fputc", "fputs", "fread", "free", "fscanf", "fseek", "fsqrt", "fsub", "ftell", "fwrite", "gamma",
    "gcvt", "getc", "getchar", "getdate", "getenv", "getline", "gets", "getw", "gmtime", "index",
    "initstate", "isalnum", "isalpha", "isascii", "isblank", "iscntrl", "isdigit", "isgraph", "islower",
    "isprint", "ispunct", "isspace", "isupper", "isxdigit", "j0", "j1", "jn", "labs", "ldiv", "length",
    "llabs", "lldiv", "llmax", "llmin", "localtime", "malloc", "memchr", "memcmp", "memcpy", "memmove",
    "memset", "mix", "mktime", "nanosleep", "nextdown", "nextup", "norm", "norm3d", "norm4d", "perror",
    "pselect", "putc", "putchar", "putenv", "puts", "putw", "qsort", "rand", "random", "realloc",
    "realpath", "remove", "rename", "rewind", "rindex", "rnorm", "rnorm3d", "rnorm4d", "roundeven",
    "saturate", "scalb", "scanf", "setenv", "setstate", "sign", "signgam", "significand", "snprintf",
    "sprintf", "srand", "srandom", "sscanf", "step", "strcat", "strchr", "strcmp", "strcpy", "strdup",
    "strlen", "strncmp", "strncpy", "strstr", "strtod", "strtok", "strtol", "system", "time", "timespec",
    "timeval", "timezone", "tm", "toascii", "tolower", "toupper", "ullmax", "ullmin", "umax", "umin",
    "valloc", "y0", "y1", "yn",
}));
// clang-format on

constexpr std::size_t max_length = 64;

template <std::size_t size>
bool has_function(const std::array<std::uint64_t, size>& names, std::string_view name) {
  if (std::ranges::binary_search(names, hash_of(name))) return true;
  return (name.back() == 'f' || name.back() == 'l') &&
         std::ranges::binary_search(names, hash_of(name.substr(0, name.size() - 1)));
}

bool is_type(std::string_view name) {
  return name.ends_with("_t") || std::ranges::any_of(scalar_types, [&](std::string_view scalar) {
           return name[0] == scalar[0] && name.starts_with(scalar) &&
                  (name.size() == scalar.size() || ascii::is_digit(name[scalar.size()]));
         });
}

/// Vendors define more macros than can be listed, but none as short as "M" or "K2".
bool may_be_macro(std::string_view name) {
  if (name.size() < 3 || !ascii::is_upper(name[0])) return false;
  return ascii::is_upper(name[1]) || name[1] == '_' || std::ranges::none_of(name, ascii::is_lower);
}

}  // namespace

void append_identifier(std::string& out, std::string_view text) {
  const std::size_t start = out.size();
  bool gap = false;
  for (const char c : text) {
    if (out.size() - start >= max_length) break;
    if (!ascii::is_lower(c) && !ascii::is_upper(c) && !ascii::is_digit(c)) {
      gap = out.size() > start;
      continue;
    }
    if (gap) out += '_';
    out += c;
    gap = false;
  }
}

bool is_reserved(std::string_view name) {
  if (name.size() < 2 || name.back() == '_') return false;
  const auto begins = [&](std::string_view prefix) {
    return name[0] == prefix[0] && name.starts_with(prefix);
  };
  return may_be_macro(name) || is_type(name) || std::ranges::any_of(prefixes, begins) ||
         std::ranges::binary_search(words, hash_of(name)) || has_function(maths, name);
}

bool is_reserved_at_file_scope(std::string_view name) { return has_function(library, name); }

}  // namespace ckw
