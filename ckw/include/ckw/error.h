// The one exception that ckw throws.
#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>

namespace ckw {

/// The place in the caller's code that an error message names.
using Where = std::source_location;

enum class ErrorKind : std::uint8_t {
  usage,         ///< The caller passed something invalid.
  does_not_fit,  ///< A valid kernel is past a limit of its target; smaller tiles may fit.
  device,        ///< A driver, device or vendor compiler is missing or failed.
  internal,      ///< A fault in ckw itself.
};

class Error : public std::runtime_error {
 public:
  /// `what()` is "file:line: message".
  Error(ErrorKind kind, const std::string& message, Where where);

  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace ckw
