// What a finished kernel needs of a device.
#include <algorithm>

#include "ir/finish.h"

namespace ckw::kir {

void measure_resources(Module& module) {
  for (Storage& storage : module.storage) {
    if (!storage.live || storage.base >= 0) continue;
    module.uses_f64 = module.uses_f64 || storage.dtype == f64;
    const std::int64_t bytes = std::max<std::int64_t>(storage.size, 1) * size_of(storage.dtype);
    if (storage.space == Space::shared) {
      storage.start = (module.shared_bytes + storage.alignment - 1) / storage.alignment * storage.alignment;
      module.shared_bytes = storage.start + bytes;
    } else if (storage.space == Space::local && !storage.is_variable) {
      module.private_bytes += bytes;
    }
  }
  module.uses_f64 = module.uses_f64 || std::ranges::any_of(module.nodes, [](const Node& node) {
                      return node.live && node.dtype == f64;
                    });
}

}  // namespace ckw::kir
