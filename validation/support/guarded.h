// An array on a device, between guard bytes.
#pragma once

#include <string>

#include "ckw/runtime.h"
#include "support/array.h"

namespace ckw::test {

class Guarded {
 public:
  /// A device that checks every access against its allocation sees more `without_guards`: stray reads too.
  Guarded(const Device& device, const Array& array, bool without_guards);

  [[nodiscard]] const TensorView& view() const { return view_; }

  /// Reads the buffer back, into `written` if that is not null. Says where any other byte has changed, or
  /// gives an empty string.
  [[nodiscard]] std::string collect(Array* written) const;

 private:
  std::int64_t start_;
  std::vector<std::byte> before_;
  Buffer whole_;
  TensorView view_;
};

}  // namespace ckw::test
