// Seeded choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <vector>

#include "ckw/number.h"

namespace ckw::fuzz {

/// SplitMix64. Unlike the standard engines it costs nothing to seed, and each statement has its own.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  Random(std::uint64_t seed, std::uint64_t key) : state_(Random(seed).next() ^ Random(~key).next()) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  int below(std::size_t bound) { return static_cast<int>(next() % bound); }
  /// Both ends included.
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int n) { return below(n) == 0; }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <typename Choices>
  auto pick(const Choices& choices) {
    return choices[below(std::size(choices))];
  }

  /// 0 to `count - 1`, shuffled.
  std::vector<int> order(int count);
  /// A divisor of `n`.
  int divisor(int n);
  /// Small, so that sums and products of many are exact.
  Number tame(DType type);
  /// A limit of the type, a number next to a limit of another, NaN, -0, and the like.
  Number special(DType type);

 private:
  std::uint64_t state_;
};

}  // namespace ckw::fuzz
