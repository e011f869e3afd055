// What the reader, the writer and the schema of graph files share.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "ckw/graph/graph.h"
#include "offline/json.h"

namespace ckw::offline {

/// The keys of dim arithmetic. From `add` to `max`, they are in the order of `Dim::Form::Op`.
inline constexpr auto dim_ops = std::to_array<std::string_view>({"add", "mul", "div", "min", "max", "sub"});
/// In the order of `Requirement::Kind`.
inline constexpr auto requirement_keys = std::to_array<std::string_view>({"equal", "at_most"});

[[nodiscard]] inline const graph::OperatorInfo* find_operator(std::string_view name) {
  const auto& all = graph::operators();
  const auto found = std::ranges::lower_bound(all, name, {}, &graph::OperatorInfo::name);
  return found != all.end() && found->name == name ? &*found : nullptr;
}

[[nodiscard]] Json to_json(const graph::Attribute& attribute);

}  // namespace ckw::offline
