#include "bench/common.h"

#include <fmt/core.h>

#include <filesystem>
#include <memory>
#include <set>
#include <stdexcept>

#include "peers/onednn.h"

namespace ckw::bench {
namespace {

std::set<pid_t> thread_ids() {
  std::set<pid_t> ids;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    ids.insert(std::stoi(task.path().filename().string()));
  }
  return ids;
}

}  // namespace

cpu_set_t only_core(std::size_t core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  return cores;
}

void pin_onednn_workers() {
  // It has no call for this, but starts its workers at its first large job.
  const std::set<pid_t> before = thread_ids();
  const std::vector<std::byte> source(std::size_t{1} << 20);
  std::vector<std::byte> destination(source.size());
  peers::OneDnnReorder({512, 512}, {f32, "ab"}, {f32, "ba"}).run(source, destination);
  std::size_t worker = 0;
  for (const pid_t id : thread_ids()) {
    if (before.contains(id)) continue;
    const cpu_set_t core = only_core(worker++);
    sched_setaffinity(id, sizeof(core), &core);
  }
}

void check_status(int status, const char* call) {
  if (status != 0) throw std::runtime_error(fmt::format("{} failed with {}", call, status));
}

Contender onednn_contender(std::function<void()> run, std::function<void()> check) {
  cpu_set_t all;
  sched_getaffinity(0, sizeof(all), &all);
  const cpu_set_t last = only_core(CPU_COUNT(&all) - 1);
  return {.name = "oneDNN",
          .run = std::move(run),
          .check = std::move(check),
          .before = [last] { sched_setaffinity(0, sizeof(last), &last); },
          .after = [all] { sched_setaffinity(0, sizeof(all), &all); }};
}

Contender onednn_contender(const peers::OneDnnJob& job, Reference expected, double tolerance) {
  return onednn_contender(
      job.run, [=, expected = std::move(expected)] { check_close(job.result(), expected, tolerance); });
}

Contender repeated(Contender contender, int times) {
  contender.run = [once = contender.run, times] {
    for (int i = 0; i < times; ++i) once();
  };
  return contender;
}

Contender kernel_contender(std::string name, const Device& device, Kernel kernel,
                           const std::vector<TensorView>& tensors, Reference expected, double tolerance,
                           int launches) {
  const auto held = std::make_shared<const std::vector<TensorView>>(tensors);
  const std::vector<LaunchArgument> arguments(held->begin(), held->end());
  return {.name = std::move(name),
          .run =
              [device, program = device.build(std::move(kernel)), held, arguments, launches] {
                for (int i = 0; i < launches; ++i) program.launch(arguments);
                device.finish();
              },
          .check = [held, expected = std::move(expected),
                    tolerance] { check_close(held->back().download<float>(), expected, tolerance); }};
}

}  // namespace ckw::bench
