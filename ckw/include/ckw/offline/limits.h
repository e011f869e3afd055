// The limits on a graph file and on a manifest. Below them, reading takes linear time and memory.
#pragma once

#include <cstdint>

namespace ckw::offline {

inline constexpr std::int64_t max_json_bytes = std::int64_t{128} << 20;
/// Numbers, texts, lists and objects.
inline constexpr std::int64_t max_json_values = 8'000'000;
/// Of lists and objects. It leaves room for any `graph::Dim`.
inline constexpr int max_json_nesting = 512;

}  // namespace ckw::offline
