#include "runtime/opencl/pocl_launcher.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace ckw::opencl::pocl {

namespace {
constexpr std::size_t most_unguarded_queues = 2;
}  // namespace

/// The queues that may be running a source.
struct Launcher::Sharers {
  /// Held for each launch.
  std::mutex mutex;
  std::vector<std::weak_ptr<const cl::CommandQueue>> queues;

  void drop_closed_queues() {
    std::erase_if(queues, [](const auto& queue) { return queue.expired(); });
  }

  /// Several devices may have adopted one queue.
  std::map<cl_command_queue, cl::CommandQueue> open_queues() {
    drop_closed_queues();
    std::map<cl_command_queue, cl::CommandQueue> open;
    for (const auto& known : queues) {
      if (const auto queue = known.lock()) open.emplace(queue->get(), *queue);
    }
    return open;
  }
};

Launcher::Sharers& Launcher::sharers_of(std::string_view source) {
  // Launches outlive their programs, so none is ever erased. Sources with one hash only wait more often.
  static std::map<std::size_t, Sharers> by_hash;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return by_hash[std::hash<std::string_view>{}(source)];
}

Launcher::Launcher(std::shared_ptr<const cl::CommandQueue> queue, std::string_view source)
    : queue_(std::move(queue)), sharers_(sharers_of(source)) {
  const std::scoped_lock lock(sharers_.mutex);
  sharers_.drop_closed_queues();
  if (std::ranges::none_of(sharers_.queues, [&](const auto& known) { return known.lock() == queue_; }))
    sharers_.queues.push_back(queue_);
}

cl_int Launcher::enqueue(const cl::Kernel& entry, const cl::NDRange& grid, const cl::NDRange& group,
                         Where where) {
  const auto launch = [&] { return queue_->enqueueNDRangeKernel(entry, cl::NullRange, grid, group); };
  const std::size_t width = grid.get()[0];
  const std::scoped_lock lock(sharers_.mutex);
  if (width <= widest_ || sharers_.queues.size() <= most_unguarded_queues) return launch();
  const std::map<cl_command_queue, cl::CommandQueue> open = sharers_.open_queues();
  if (open.size() <= most_unguarded_queues) return launch();

  for (const auto& [handle, queue] : open) check(queue.finish(), "clFinish", where);
  if (const cl_int status = launch(); status != CL_SUCCESS) return status;
  check(queue_->finish(), "clFinish", where);
  widest_ = width;
  return CL_SUCCESS;
}

}  // namespace ckw::opencl::pocl
