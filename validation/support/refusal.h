// Testing that bad input is refused.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "ckw/error.h"

namespace ckw::test {

/// Whether `action` throws an Error of this kind whose message contains `text`. For EXPECT_TRUE.
inline testing::AssertionResult refuses(const std::function<void()>& action, std::string_view text,
                                        ErrorKind kind = ErrorKind::usage) {
  try {
    action();
  } catch (const Error& error) {
    const bool has_text = std::string_view(error.what()).find(text) != std::string_view::npos;
    if (has_text && error.kind() == kind) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "the error has the wrong " << (has_text ? "kind" : "text") << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace ckw::test
