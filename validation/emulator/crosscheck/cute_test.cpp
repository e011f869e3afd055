// The emulator's fragments, swizzles and descriptors against CuTe's layouts, evaluated on the host.

#include <gtest/gtest.h>

#include <array>
#include <cute/arch/util.hpp>

#include "src/layouts.h"

namespace {

alignas(1024) std::array<char, 1 << 17> shared;

uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(static_cast<const char*>(pointer) - shared.data());
}

}  // namespace

// CuTe can take a shared address only on a GPU.
#define cast_smem_ptr_to_uint(pointer) ::shared_address(pointer)

#include <cute/tensor.hpp>

namespace {

using namespace cute;

// CuTe maps (thread, element) to an index that runs down the `rows` first.
template <typename Fragment>
void compare(auto layout, int rows, Fragment fragment) {
  for (int thread = 0; thread < size<0>(layout); ++thread) {
    for (int element = 0; element < size<1>(layout); ++element) {
      const emu::Position position = fragment(thread, element);
      ASSERT_EQ(position.row + rows * position.column, layout(thread, element))
          << "thread " << thread << ", element " << element;
    }
  }
}

template <typename Operation>
void compare_fragments() {
  SCOPED_TRACE(typeid(Operation).name());
  using Traits = MMA_Traits<Operation>;
  constexpr int packed = 4 / sizeof(typename Traits::ValTypeA);
  const int m = get<0>(typename Traits::Shape_MNK());
  compare(typename Traits::CLayout(), m, emu::accumulator_fragment);
  compare(typename Traits::ALayout(), m,
          [](int thread, int i) { return emu::a_fragment(thread, i, packed); });
  if (m == 64) return;  // wgmma's B is never in registers.
  compare(typename Traits::BLayout(), 8, [](int thread, int i) {
    const emu::Position position = emu::b_fragment(thread, i, packed);
    return emu::Position{position.column, position.row};
  });
}

TEST(Cute, MmaFragments) {
  compare_fragments<SM75_16x8x8_F32F16F16F32_TN>();
  compare_fragments<SM75_8x8x16_S32S8S8S32_TN>();
  compare_fragments<SM80_16x8x16_F32F16F16F32_TN>();
  compare_fragments<SM80_16x8x16_F32BF16BF16F32_TN>();
  compare_fragments<SM80_16x8x4_F32TF32TF32F32_TN>();
  compare_fragments<SM80_16x8x8_F32TF32TF32F32_TN>();
  compare_fragments<SM80_16x8x16_S32S8S8S32_TN>();
  compare_fragments<SM80_16x8x32_S32U8S8S32_TN>();
}

TEST(Cute, WgmmaFragments) {
  compare_fragments<SM90_64x96x16_F32BF16BF16_RS<GMMA::Major::K, GMMA::Major::K>>();
  compare_fragments<SM90_64x256x8_F32TF32TF32_RS_TN<>>();
  compare_fragments<SM90_64x32x32_S32S8S8_RS_TN>();
}

// Both layouts map (lane, bit) to the same numbering of the bits moved.
void compare_move(auto rows, auto registers, bool transposed) {
  for (int lane = 0; lane < 32; ++lane) {
    for (int element = 0; element < size<1>(registers) / 16; ++element) {
      const emu::Position position = emu::matrix_fragment(lane, element % 2, transposed);
      ASSERT_EQ(registers(lane, 16 * element), rows(element / 2 * 8 + position.row, 16 * position.column));
    }
  }
}

template <typename Load, typename Store>
void compare_moves(bool transposed) {
  compare_move(typename Copy_Traits<Load>::SrcLayout(), typename Copy_Traits<Load>::DstLayout(), transposed);
  compare_move(typename Copy_Traits<Store>::DstLayout(), typename Copy_Traits<Store>::SrcLayout(),
               transposed);
}

TEST(Cute, LdmatrixAndStmatrix) {
  compare_moves<SM75_U32x1_LDSM_N, SM90_U32x1_STSM_N>(false);
  compare_moves<SM75_U32x2_LDSM_N, SM90_U32x2_STSM_N>(false);
  compare_moves<SM75_U32x4_LDSM_N, SM90_U32x4_STSM_N>(false);
  compare_moves<SM75_U16x2_LDSM_T, SM90_U16x2_STSM_T>(true);
  compare_moves<SM75_U16x4_LDSM_T, SM90_U16x4_STSM_T>(true);
  compare_moves<SM75_U16x8_LDSM_T, SM90_U16x8_STSM_T>(true);
}

// CuTe lays out a tile and describes each step of K; the emulator must find every element from that alone.
template <typename T, GMMA::Major major, template <typename> class Atom>
void compare_descriptors() {
  SCOPED_TRACE(typeid(Atom<T>).name());
  constexpr int depth = 32 / sizeof(T);
  const auto tile = make_tensor(make_smem_ptr(reinterpret_cast<T*>(shared.data() + 3072)),
                                tile_to_shape(Atom<T>(), Shape<_128, Int<8 * depth>>()));
  for (int step = 0; step < 8; ++step) {
    const auto operand = local_tile(tile, Shape<_128, Int<depth>>(), make_coord(0, step));
    const emu::Descriptor descriptor(GMMA::make_gmma_desc<major>(operand));
    for (int mn = 0; mn < 128; ++mn) {
      for (int k = 0; k < depth; ++k) {
        ASSERT_EQ(descriptor.address(mn, k, sizeof(T), major == GMMA::Major::MN),
                  shared_address(&operand(mn, k)));
      }
    }
  }
}

template <typename T>
void compare_k_major() {
  compare_descriptors<T, GMMA::Major::K, GMMA::Layout_K_INTER_Atom>();
  compare_descriptors<T, GMMA::Major::K, GMMA::Layout_K_SW32_Atom>();
  compare_descriptors<T, GMMA::Major::K, GMMA::Layout_K_SW64_Atom>();
  compare_descriptors<T, GMMA::Major::K, GMMA::Layout_K_SW128_Atom>();
}

TEST(Cute, DescriptorsAndSwizzles) {
  compare_k_major<int8_t>();
  compare_k_major<half_t>();
  compare_k_major<tfloat32_t>();
  compare_descriptors<half_t, GMMA::Major::MN, GMMA::Layout_MN_INTER_Atom>();
  compare_descriptors<half_t, GMMA::Major::MN, GMMA::Layout_MN_SW32_Atom>();
  compare_descriptors<half_t, GMMA::Major::MN, GMMA::Layout_MN_SW64_Atom>();
  compare_descriptors<half_t, GMMA::Major::MN, GMMA::Layout_MN_SW128_Atom>();
}

}  // namespace
