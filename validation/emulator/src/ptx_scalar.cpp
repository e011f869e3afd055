// Instructions that touch only one thread's registers. The approximate ones are computed exactly.

#include <algorithm>
#include <cmath>

#include "numbers.h"
#include "thread.h"

namespace emu {
namespace {

uint64_t low_bits(uint64_t value, int bits) { return value & (~uint64_t{0} >> (64 - bits)); }

double flushed(double value, bool flush) {
  return flush && std::abs(value) < 0x1p-126 ? std::copysign(0, value) : value;
}

Action decode_mov(Instruction& in) {
  const int bits = bits_of(in.one_of({"b16", "b32", "b64", "u16", "u32", "u64", "s32", "s64", "f32", "f64"}));
  const auto parts = [&] { return in.peek() != nullptr ? static_cast<int>(in.peek()->slots.size()) : 1; };
  const int to_bits = bits / parts();
  const std::vector<Slot> to = in.outputs(parts(), to_bits);
  const int from_bits = bits / parts();
  const std::vector<Slot> from = in.inputs(parts(), from_bits);
  return [=](Thread& thread) {
    uint64_t value = 0;
    for (size_t i = 0; i < from.size(); ++i) value |= low_bits(thread[from[i]], from_bits) << (i * from_bits);
    for (size_t i = 0; i < to.size(); ++i) thread[to[i]] = low_bits(value >> (i * to_bits), to_bits);
  };
}

Rounding rounding_of(std::string_view name) {
  if (name == "rna") return Rounding::nearest_away;
  if (name.starts_with("rz")) return Rounding::zero;
  if (name.starts_with("rm")) return Rounding::down;
  return name.starts_with("rp") ? Rounding::up : Rounding::nearest_even;
}

Action decode_cvt(Instruction& in) {
  const std::string_view mode = in.maybe({"rn", "rna", "rz", "rm", "rp"});
  const std::string_view to_type = in.one_of({"f16", "bf16", "f16x2", "bf16x2", "tf32", "f32", "f64"});
  const std::string_view from_type = in.one_of({"f16", "bf16", "f32", "f64"});
  const Format to = format_of(to_type);
  const Format from = format_of(from_type);
  const bool pair = to_type.ends_with("x2");
  if (mode.empty() != (bytes_of(to) > bytes_of(from))) in.refuse("only a narrowing has a rounding, and must");
  if (pair || to == Format::bf16 || to == Format::tf32) in.needs(from == Format::f32 ? 80 : 90);
  if (from == Format::bf16) in.needs(to == Format::f32 ? 80 : 90);
  if (to == Format::tf32 && mode != "rna") in.needs(90);

  const Slot result = in.output(bits_of(to_type));
  std::vector<Slot> sources = {in.input(bits_of(from_type))};
  if (pair) sources.push_back(in.input(32));
  return [=, rounding = rounding_of(mode)](Thread& thread) {
    uint64_t bits = 0;  // The first source goes to the upper half.
    for (const Slot source : sources) bits = bits << 16 | encode(decode(thread[source], from), to, rounding);
    thread[result] = bits;
  };
}

Action decode_extreme(Instruction& in, bool is_max) {
  const bool keeps_nan = in.has("NaN");
  if (keeps_nan) in.needs(80);
  in.expect("f32");
  const Slot result = in.output(32);
  const std::array<Slot, 2> sources = {in.input(32), in.input(32)};
  return [=](Thread& thread) {
    const double a = decode(thread[sources[0]], Format::f32);
    const double b = decode(thread[sources[1]], Format::f32);
    const bool a_is_less = a < b || (a == b && std::signbit(a));  // -0 is less than +0.
    double value = a_is_less == is_max ? b : a;
    if (std::isunordered(a, b)) value = keeps_nan ? NAN : std::fmax(a, b);
    thread[result] = encode(value, Format::f32);
  };
}

Action decode_approximation(Instruction& in, double (*function)(double)) {
  in.expect("approx");
  const bool flush = in.has("ftz");
  in.expect("f32");
  const Slot result = in.output(32);
  const Slot source = in.input(32);
  return [=](Thread& thread) {
    const double value = function(flushed(decode(thread[source], Format::f32), flush));
    thread[result] = encode(flushed(value, flush), Format::f32);
  };
}

Action decode_div(Instruction& in) {
  in.expect("full");
  in.expect("f32");
  const Slot result = in.output(32);
  const std::array<Slot, 2> sources = {in.input(32), in.input(32)};
  return [=](Thread& thread) {
    const double quotient = decode(thread[sources[0]], Format::f32) / decode(thread[sources[1]], Format::f32);
    thread[result] = encode(quotient, Format::f32);
  };
}

Action decode_setp(Instruction& in) {
  const bool equal = in.one_of({"eq", "ne"}) == "eq";
  const int bits = bits_of(in.one_of({"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64"}));
  const Slot result = in.output(1);
  const std::array<Slot, 2> sources = {in.input(bits), in.input(bits)};
  return [=](Thread& thread) {
    thread[result] = (low_bits(thread[sources[0]] ^ thread[sources[1]], bits) == 0) == equal ? 1 : 0;
  };
}

Action decode_selp(Instruction& in) {
  const int bits = bits_of(in.one_of({"b16", "b32", "b64", "u16", "u32", "u64", "s32", "s64", "f32", "f64"}));
  const Slot result = in.output(bits);
  const std::array<Slot, 2> sources = {in.input(bits), in.input(bits)};
  const Slot condition = in.input(1);
  return [=](Thread& thread) { thread[result] = thread[sources[thread[condition] != 0 ? 0 : 1]]; };
}

}  // namespace

Action decode_scalar(Instruction& in) {
  if (in.is("mov")) return decode_mov(in);
  if (in.is("cvt")) return decode_cvt(in);
  if (in.is("max")) return decode_extreme(in, true);
  if (in.is("min")) return decode_extreme(in, false);
  if (in.is("ex2")) return decode_approximation(in, [](double x) { return std::exp2(x); });
  if (in.is("lg2")) return decode_approximation(in, [](double x) { return std::log2(x); });
  if (in.is("rcp")) return decode_approximation(in, [](double x) { return 1 / x; });
  if (in.is("tanh")) return decode_approximation(in, [](double x) { return std::tanh(x); });
  if (in.is("div")) return decode_div(in);
  if (in.is("setp")) return decode_setp(in);
  if (in.is("selp")) return decode_selp(in);
  return {};
}

}  // namespace emu
