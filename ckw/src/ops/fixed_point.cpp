#include "ckw/ops/fixed_point.h"

#include "ckw/elementwise.h"
#include "core/fail.h"

namespace ckw::ops {
namespace {

/// Whether every value that the operand can have is less than 2^`bits` from zero.
bool has_at_most(int bits, const Operand& operand, std::string_view role) {
  const DType type = operand.literal ? operand.literal->type() : operand.tile.dtype(operand.where);
  if (!is_integer(type))
    fail(operand.where, "requantize: the {} must be an integer, not {}.", role, to_string(type));
  if (!operand.literal) return bit_size(type) <= bits;
  const auto limit = static_cast<double>(std::int64_t{1} << bits);
  return -limit < operand.literal->real() && operand.literal->real() < limit;
}

}  // namespace

Tile requantize(const Operand& accumulator, DType type, const OutputStage& stage) {
  if (!is_integer(type))
    fail(accumulator.where, "requantize: the result must be an integer, not {}.", to_string(type));
  const bool short_sum = has_at_most(32, accumulator, "accumulator");
  const bool short_bias = has_at_most(32, stage.bias, "bias");
  const bool short_scale = has_at_most(24, stage.scale, "scale");
  static_cast<void>(has_at_most(32, stage.shift, "shift"));
  const bool is_u128 = !accumulator.literal && accumulator.tile.dtype() == u128;
  const DType widest = is_u128 ? u128 : i128;
  const DType wide = short_sum && short_bias && short_scale ? i64 : widest;
  const auto widened = [&](const Operand& x) { return x.literal ? x : Operand(cast(x, wide), x.where); };

  const Tile scaled = (cast(accumulator, wide) + widened(stage.bias)) * widened(stage.scale);
  Tile result = scaled;
  if (!stage.shift.literal || stage.shift.literal->real() > 0) {
    // The last bit to be shifted out is the half.
    const Operand count = widened(stage.shift);
    const Tile halves =
        scaled >> (count.literal ? Operand(count.literal->integer() - 1) : Operand(count - 1));
    const Tile rounded = (halves >> 1) + (halves & 1);
    result = count.literal ? rounded : select(stage.shift > 0, rounded, scaled);
  }
  if (stage.low) result = max(result, widened(*stage.low));
  if (stage.high) result = min(result, widened(*stage.high));
  return cast(result, type, {.saturate = stage.saturate});
}

}  // namespace ckw::ops
