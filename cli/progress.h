// A progress bar on the standard error, if that is a terminal. It also keeps the time.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

namespace ckw::cli {

class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_) std::fputs("\r\x1B[K", stderr);
  }

  /// Since it was made.
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  void show(std::string_view work, double share, std::string_view detail = "") {
    constexpr int width = 30;
    if (isatty(STDERR_FILENO) == 0) return;
    shown_ = true;
    const std::string done(static_cast<std::size_t>(std::clamp(share, 0.0, 1.0) * width), '#');
    fmt::print(stderr, "\r{} [{:<{}}] {}\x1B[K", work, done, width, detail);
  }

  void show_building(int done, int total) {
    show("Building", static_cast<double>(done) / std::max(total, 1),
         fmt::format("{} of {} kernels", done, total));
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

}  // namespace ckw::cli
