// A tensor on a device.
#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <vector>

#include "ckw/host_data.h"
#include "ckw/runtime/buffer.h"
#include "ckw/tensor_desc.h"

namespace ckw {

/// Transfers take the elements in row-major order, whatever the view's strides, and convert them as
/// `copy_elements` does: a `std::vector<float>` can fill an f16 tensor.
struct TensorView {
  Buffer buffer;
  TensorDesc desc;

  template <std::ranges::contiguous_range Values>
  void upload(const Values& values, Where where = Where::current()) const {
    upload_bytes(dtype_of<std::ranges::range_value_t<Values>>(), std::as_bytes(std::span(values)), where);
  }

  template <Element T>
  [[nodiscard]] std::vector<T> download(Where where = Where::current()) const {
    static_assert(!std::same_as<T, bool>, "std::vector<bool> packs its bits: download std::uint8_t");
    std::vector<T> values(static_cast<std::size_t>(desc.elements()));
    download_bytes(dtype_of<T>(), std::as_writable_bytes(std::span(values)), where);
    return values;
  }

  /// `bytes` is a dense array of `type`, with as many elements as the view.
  void upload_bytes(DType type, std::span<const std::byte> bytes, Where where = Where::current()) const;
  void download_bytes(DType type, std::span<std::byte> bytes, Where where = Where::current()) const;
};

}  // namespace ckw
