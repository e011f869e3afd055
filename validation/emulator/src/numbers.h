// PTX's number formats. Every value of those that tensor cores take is exact in a double.
#pragma once

#include <cstdint>
#include <string_view>

namespace emu {

enum class Format : uint8_t { f16, bf16, tf32, f32, f64, s8, u8, s32 };

Format format_of(std::string_view type);
int bytes_of(Format format);

// Reads the low bits. tf32 ignores the 13 lowest.
double decode(uint64_t bits, Format format);

enum class Rounding : uint8_t { nearest_even, nearest_away, zero, down, up };

double round_to_integer(double value, Rounding rounding);
// To a float format or, wrapping, to s32. NaN comes out as the GPU's one NaN.
uint64_t encode(double value, Format format, Rounding rounding = Rounding::nearest_even);

}  // namespace emu
