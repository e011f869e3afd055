#include "core/tensor_cores.h"

#include <algorithm>
#include <array>

namespace ckw {
namespace {

// The best comes first.
constexpr std::array<MatrixInstruction, 8> instructions{{
    {f16, f16, f32, 80, 16},
    {f16, f16, f32, 75, 8},
    {bf16, bf16, f32, 80, 16},
    {f32, f32, f32, 80, 8},
    {i8, i8, i32, 80, 32},
    {i8, u8, i32, 80, 32},
    {u8, i8, i32, 80, 32},
    {u8, u8, i32, 80, 32},
}};

}  // namespace

const MatrixInstruction* find_instruction(const Target& target, DType a, DType b) {
  const auto* found = std::ranges::find_if(instructions, [&](const MatrixInstruction& instruction) {
    return instruction.a == a && instruction.b == b && instruction.least_sm <= target.sm;
  });
  return found == instructions.end() ? nullptr : found;
}

}  // namespace ckw
