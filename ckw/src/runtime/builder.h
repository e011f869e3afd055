// Getting a kernel's code: from a program that already has it, else from the cache, else from the compiler.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ckw/runtime/cache.h"
#include "ckw/runtime/device.h"

namespace ckw::backend {

class Backend;
class Code;

/// One for each back end. Several threads may call it at once.
class Builder {
 public:
  explicit Builder(Backend& device) : device_(device) {}

  [[nodiscard]] Cache cache(Where where);
  void set_cache(const Cache& cache);

  /// While the result is held, kernels with the same source get the same. Without `keep`, a new binary is not
  /// stored.
  [[nodiscard]] std::shared_ptr<const Code> code(const Kernel& kernel, bool wide, Where where,
                                                 bool keep = true);

  /// The code of each distinct kernel, built in parallel. After an error, no further build starts.
  [[nodiscard]] std::vector<std::shared_ptr<const Code>> codes(std::span<const Kernel> kernels,
                                                               const Device::BuildProgress& progress,
                                                               Where where);

 private:
  [[nodiscard]] std::string key_of(const Kernel& kernel, bool wide) const;
  [[nodiscard]] std::shared_ptr<const Code> load_or_compile(const std::string& key, const Kernel& kernel,
                                                            bool wide, bool keep, Where where);

  Backend& device_;
  /// Guards all below.
  std::mutex mutex_;
  std::optional<Cache> cache_;
  std::map<std::string, std::weak_ptr<const Code>> in_use_;
};

}  // namespace ckw::backend
