// Host expressions as text in postfix order, such as "dim(0,1) 255 add 256 div".
#pragma once

#include <string>
#include <string_view>

#include "ckw/host_expr.h"

namespace ckw::offline {

[[nodiscard]] std::string_view name_of(HostExpr::Op op);
[[nodiscard]] std::string to_postfix(const HostExpr& expression);
/// Refuses text that does not give exactly one value.
[[nodiscard]] HostExpr from_postfix(std::string_view text);

}  // namespace ckw::offline
