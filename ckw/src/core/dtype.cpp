#include "ckw/dtype.h"

#include <array>
#include <cstddef>

#include "core/fail.h"

namespace ckw {
namespace {

enum class Family : std::uint8_t { truth, signed_integer, unsigned_integer, real };

struct Traits {
  std::string_view name;
  int bits;
  Family family;
};

// In the order of DType.
constexpr auto all_traits = std::to_array<Traits>({
    {"bool", 8, Family::truth},
    {"i8", 8, Family::signed_integer},
    {"i16", 16, Family::signed_integer},
    {"i32", 32, Family::signed_integer},
    {"i64", 64, Family::signed_integer},
    {"u8", 8, Family::unsigned_integer},
    {"u16", 16, Family::unsigned_integer},
    {"u32", 32, Family::unsigned_integer},
    {"u64", 64, Family::unsigned_integer},
    {"f16", 16, Family::real},
    {"bf16", 16, Family::real},
    {"f32", 32, Family::real},
    {"f64", 64, Family::real},
    {"i4", 4, Family::signed_integer},
    {"u4", 4, Family::unsigned_integer},
    {"u24", 24, Family::unsigned_integer},
    {"i128", 128, Family::signed_integer},
    {"u128", 128, Family::unsigned_integer},
    {"f8e4m3", 8, Family::real},
    {"f8e5m2", 8, Family::real},
    {"idx", 64, Family::signed_integer},
});
static_assert(all_traits.size() == static_cast<std::size_t>(idx) + 1);

const Traits& traits(DType type) {
  const auto code = static_cast<std::size_t>(type);
  if (code >= all_traits.size()) fail(Where::current(), "{} is not the code of a dtype", code);
  return all_traits[code];
}

}  // namespace

std::string_view to_string(DType type) { return traits(type).name; }

int size_of(DType type) { return (bit_size(type) + 7) / 8; }

int bit_size(DType type) { return traits(type).bits; }

bool is_float(DType type) { return traits(type).family == Family::real; }

bool is_integer(DType type) { return is_signed(type) || traits(type).family == Family::unsigned_integer; }

bool is_signed(DType type) { return traits(type).family == Family::signed_integer; }

DType compute_type(DType type) {
  switch (type) {
    case f8e4m3:
    case f8e5m2:
    case f16:
    case bf16: return f32;
    case i4: return i8;
    case u4: return u8;
    case u24: return u32;
    default: return type;
  }
}

DType integer_type(int bytes, bool with_sign) {
  switch (bytes) {
    case 1: return with_sign ? i8 : u8;
    case 2: return with_sign ? i16 : u16;
    case 4: return with_sign ? i32 : u32;
    case 8: return with_sign ? i64 : u64;
    default: fail(Where::current(), "no integer type has {} bytes", bytes);
  }
}

DType dtype_from_mmalib(int code, Where where) {
  constexpr std::array types{i8, i16, i32, i64, i128, u8, u16, u24, u32, u64, u128, f16, f32, f64};
  if (code < 0 || code >= std::ssize(types)) {
    fail(where, "MMALIB's type codes are from 0 to {}, not {}", types.size() - 1, code);
  }
  return types[code];
}

}  // namespace ckw
