#include "ckw/dtype.h"

#include <array>
#include <cstddef>

#include "core/fail.h"

namespace ckw {
namespace {

enum class Family : std::uint8_t { truth, signed_integer, unsigned_integer, real };

struct Traits {
  std::string_view name;
  int bytes;
  Family family;
};

// In the order of DType.
constexpr auto all_traits = std::to_array<Traits>({
    {"bool", 1, Family::truth},
    {"i8", 1, Family::signed_integer},
    {"i16", 2, Family::signed_integer},
    {"i32", 4, Family::signed_integer},
    {"i64", 8, Family::signed_integer},
    {"u8", 1, Family::unsigned_integer},
    {"u16", 2, Family::unsigned_integer},
    {"u32", 4, Family::unsigned_integer},
    {"u64", 8, Family::unsigned_integer},
    {"f16", 2, Family::real},
    {"bf16", 2, Family::real},
    {"f32", 4, Family::real},
    {"f64", 8, Family::real},
    {"idx", 8, Family::signed_integer},
});
static_assert(all_traits.size() == static_cast<std::size_t>(idx) + 1);

const Traits& traits(DType type) {
  const auto code = static_cast<std::size_t>(type);
  if (code >= all_traits.size()) fail(Where::current(), "{} is not the code of a dtype", code);
  return all_traits[code];
}

}  // namespace

std::string_view to_string(DType type) { return traits(type).name; }

int size_of(DType type) { return traits(type).bytes; }

bool is_float(DType type) { return traits(type).family == Family::real; }

bool is_integer(DType type) { return is_signed(type) || traits(type).family == Family::unsigned_integer; }

bool is_signed(DType type) { return traits(type).family == Family::signed_integer; }

DType compute_type(DType type) { return type == f16 || type == bf16 ? f32 : type; }

DType integer_type(int bytes, bool with_sign) {
  switch (bytes) {
    case 1: return with_sign ? i8 : u8;
    case 2: return with_sign ? i16 : u16;
    case 4: return with_sign ? i32 : u32;
    case 8: return with_sign ? i64 : u64;
    default: fail(Where::current(), "no integer type has {} bytes", bytes);
  }
}

}  // namespace ckw
