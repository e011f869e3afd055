#include "ckw/error.h"

#include <string_view>

#include "core/fail.h"

namespace ckw {
namespace {

std::string_view base_name(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

}  // namespace

Error::Error(ErrorKind kind, const std::string& message, Where where)
    : std::runtime_error(fmt::format("{}:{}: {}", base_name(where.file_name()), where.line(), message)),
      kind_(kind) {}

std::string_view message_of(const Error& error) {
  const std::string_view text = error.what();
  return text.substr(text.find(": ") + 2);
}

}  // namespace ckw
