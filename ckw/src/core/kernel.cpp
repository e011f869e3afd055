#include "ckw/kernel.h"

#include <fmt/core.h>

namespace ckw {

std::string to_string(const Report& report) {
  std::string text;
  for (const Report::Access& access : report.accesses) {
    text += fmt::format("{} {}: {} wide, {}\n", access.writes ? "write" : "read", access.tensor,
                        access.vector_width, access.masked ? "masked" : "no mask");
  }
  for (const std::string& dot : report.dots) text += fmt::format("dot: {}\n", dot);
  text += fmt::format("barriers: {}\n", report.barriers);
  text +=
      fmt::format("layout conversions: {} ({} in loops)\n", report.conversions, report.conversions_in_loops);
  text += fmt::format("private bytes a thread: {}\n", report.private_bytes);
  for (const std::string& reason : report.slow_paths) text += fmt::format("slow path: {}\n", reason);
  return text;
}

}  // namespace ckw
