#include "runtime/builder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "core/launch.h"
#include "runtime/backend.h"
#include "runtime/cache/digest.h"
#include "runtime/cache/store.h"

namespace ckw::backend {

Cache Builder::cache(Where where) {
  const std::scoped_lock lock(mutex_);
  if (!cache_) cache_.emplace(CacheOptions::from_environment(where), where);
  return *cache_;
}

void Builder::set_cache(const Cache& cache) {
  const std::scoped_lock lock(mutex_);
  cache_ = cache;
  // The new cache may lack them.
  in_use_.clear();
}

std::string Builder::key_of(const Kernel& kernel, bool wide) const {
  const std::string options = fmt::format("{} {} {} {}", kernel.build_options, kernel.shared_bytes,
                                          device_.info.target.sm, kernel.target.hopper);
  return digest({kernel.source_for(wide), kernel.entry, options, device_.info.name, device_.compiler});
}

std::shared_ptr<const Code> Builder::load_or_compile(const std::string& key, const Kernel& kernel, bool wide,
                                                     bool keep, Where where) {
  const Cache kept = cache(where);
  BinaryStore& binaries = kept.store().binaries;
  if (!binaries.enabled()) return device_.compile(kernel, wide, nullptr, where);
  if (const std::optional<Binary> binary = binaries.find(key)) {
    try {
      return device_.load(kernel, *binary, where);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // A driver may refuse its own binary. The new one then replaces it.
    }
  }
  Binary binary;
  std::shared_ptr<const Code> built = device_.compile(kernel, wide, keep ? &binary : nullptr, where);
  if (!binary.image.empty()) binaries.put(key, binary);
  return built;
}

std::shared_ptr<const Code> Builder::code(const Kernel& kernel, bool wide, Where where, bool keep) {
  check_limits(kernel, wide, device_.info.target, where);
  const std::string key = key_of(kernel, wide);
  std::unique_lock lock(mutex_);
  if (const auto found = in_use_.find(key); found != in_use_.end()) {
    if (std::shared_ptr<const Code> held = found->second.lock()) return held;
  }
  lock.unlock();
  std::shared_ptr<const Code> built = load_or_compile(key, kernel, wide, keep, where);
  lock.lock();
  std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  in_use_[key] = built;
  return built;
}

std::vector<std::shared_ptr<const Code>> Builder::codes(std::span<const Kernel> kernels,
                                                        const Device::BuildProgress& progress, Where where) {
  using Build = std::packaged_task<std::shared_ptr<const Code>()>;
  std::vector<Build> builds;
  std::vector<std::future<std::shared_ptr<const Code>>> results;
  std::set<std::string> seen;
  for (const Kernel& kernel : kernels) {
    const bool wide = kernel.index_type == i64;
    if (!seen.insert(key_of(kernel, wide)).second) continue;
    results.push_back(builds.emplace_back([&, wide] { return code(kernel, wide, where); }).get_future());
  }

  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < builds.size(); i = next++) builds[i]();
  };
  std::vector<std::jthread> workers;
  const std::size_t count =
      std::min<std::size_t>(builds.size(), std::max(std::thread::hardware_concurrency(), 1U));
  while (workers.size() < count) workers.emplace_back(work);

  std::vector<std::shared_ptr<const Code>> built;
  try {
    for (auto& result : results) {
      built.push_back(result.get());
      if (progress) progress(static_cast<int>(built.size()), static_cast<int>(results.size()));
    }
  } catch (...) {
    next = builds.size();
    throw;
  }
  return built;
}

}  // namespace ckw::backend
