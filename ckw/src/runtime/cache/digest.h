// The hash behind the cache's keys and checksums.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace ckw::backend {

/// 128 bits, as 32 hexadecimal digits. Where one part ends and the next begins counts too.
[[nodiscard]] std::string digest(std::initializer_list<std::string_view> parts);

}  // namespace ckw::backend
