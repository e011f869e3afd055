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

/// Transfers take the elements in row-major order, whatever the view's layout, and convert them as
/// `copy_elements` does: a `std::vector<float>` can fill an f16 tensor.
struct TensorView {
  Buffer buffer;
  TensorDesc desc;

  // Views of the same buffer, as `TensorDesc` defines them.
  [[nodiscard]] TensorView slice(AxisName axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1,
                                 Where where = Where::current()) const {
    return {buffer, desc.slice(axis, begin, end, step, where)};
  }
  [[nodiscard]] TensorView permute(const std::vector<AxisName>& order, Where where = Where::current()) const {
    return {buffer, desc.permute(order, where)};
  }
  [[nodiscard]] TensorView reshape(const std::vector<std::int64_t>& dims,
                                   Where where = Where::current()) const {
    return {buffer, desc.reshape(dims, where)};
  }
  [[nodiscard]] TensorView flip(AxisName axis, Where where = Where::current()) const {
    return {buffer, desc.flip(axis, where)};
  }
  [[nodiscard]] TensorView broadcast(const std::vector<std::int64_t>& dims,
                                     Where where = Where::current()) const {
    return {buffer, desc.broadcast(dims, where)};
  }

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
