// The arguments of a random kernel: their sizes at each launch, their layouts and their data.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ckw/tensor_spec.h"
#include "fuzz/memory.h"
#include "fuzz/random.h"

namespace ckw::test {
class Array;
}

namespace ckw::fuzz {

/// Each kernel is launched this often, with other run-time sizes, strides and data.
inline constexpr int launches = 2;
using Sizes = std::array<std::int64_t, launches>;

struct Dim {
  Extent extent;
  Sizes sizes{};

  Dim(int size) : extent(size) { sizes.fill(size); }
  Dim(Extent known, const Sizes& each) : extent(std::move(known)), sizes(each) {}
};

struct Argument {
  TensorSpec spec;
  /// One for each launch.
  std::vector<TensorDesc> descs{};
  /// The values of a scalar that is a size.
  std::vector<std::int64_t> fixed{};
  std::uint64_t seed = 0;
  /// Whether its values are all `Random::tame`.
  bool tame = false;
  /// For a batch, how many samples it has.
  std::optional<Sizes> samples{};
  /// Whether its samples take turns among `descs`.
  bool ragged = false;
};

struct LayoutChoices {
  bool written = false;
  /// Whether it may take run-time strides, each of which costs an argument.
  bool strided = true;
  /// Whether its stores fill whole bytes or texels along the last axis.
  bool whole_units = false;
};

/// Dense, padded, permuted, flipped, broadcast or blocked, or an image.
[[nodiscard]] Argument random_tensor(Random& random, DType type, const std::vector<Dim>& dims,
                                     LayoutChoices choices);

/// Makes a batch of such tensors.
void make_batch(Argument& tensor, const Sizes& samples);

/// One array, or one for each sample.
[[nodiscard]] std::vector<test::Array> initial_data(const Argument& argument, int launch);
[[nodiscard]] Memory elements_of(const test::Array& array);

}  // namespace ckw::fuzz
