// What other parts of this layer need to know of manifests.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ckw/graph/plan.h"
#include "offline/json.h"

namespace ckw::offline {

/// The checksum of each file that a manifest of any version lists.
[[nodiscard]] std::map<std::string, std::string> listed_files(std::string_view text, const std::string& name,
                                                              Where where);

/// What a manifest's key "checksum" must hold.
[[nodiscard]] std::string content_checksum(const Json& json);

// These refuse data whose numbers name things that it does not have.
void check_kernel(const Kernel& kernel, Where where);
/// Apart from its kernels.
void check_plan(const graph::Plan& plan, Where where);

}  // namespace ckw::offline
