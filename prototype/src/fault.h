// Why a model cannot be translated. `Model` turns these into errors that name the file and the caller.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace ckw::onnx {

/// The model breaks a rule of ONNX.
struct Invalid : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The model may be valid, but needs something that is missing here.
struct Missing : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Invalid(fmt::format(format, std::forward<Args>(args)...));
}

/// The text names what is missing, as in "the attribute 'clip'".
template <typename... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw Missing(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ckw::onnx
