// Cutting a count into blocks.
#pragma once

#include <concepts>

namespace ckw {

/// How many blocks of `size` cover `count`, which is not negative.
template <std::integral A, std::integral B>
[[nodiscard]] constexpr auto divide_up(A count, B size) {
  return (count / size) + (count % size == 0 ? 0 : 1);
}

template <std::integral A, std::integral B>
[[nodiscard]] constexpr auto round_up(A count, B unit) {
  return divide_up(count, unit) * unit;
}

/// The size, a multiple of `unit`, that covers `count` in even blocks of about `most` or less.
template <std::integral A, std::integral B>
[[nodiscard]] constexpr int even_block(A count, B most, int unit = 1) {
  return static_cast<int>(round_up(divide_up(count, divide_up(count, most)), unit));
}

}  // namespace ckw
