// The sweep: operators on shapes that are drawn from a seed, beside their fastest peers and the roofline.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/contest.h"
#include "bench/sweep/draw.h"

namespace ckw::bench {

/// The name of a contender that is ckw itself, with the sizes known. It does not count as a peer.
inline constexpr const char* with_static_sizes = "static";

/// Matrix products, convolutions and attention.
[[nodiscard]] std::vector<Group> draw_products(Draw& draw);
/// Elementwise and row operators on matrices that exceed the caches.
[[nodiscard]] std::vector<Group> draw_memory_bound(Draw& draw);

/// Graphs, graph files, ONNX files and generated launchers. Their files go in `folder`.
[[nodiscard]] Group draw_interfaces(Draw& draw, const std::filesystem::path& folder);

/// What the machine can do at best, each second.
struct Roofline {
  double operations = 0;
  double bytes = 0;
};
[[nodiscard]] Roofline measure_roofline(const Device& device);

struct Result {
  std::string group;
  std::string name;
  std::vector<Score> scores;
  /// The least seconds that the roofline allows.
  double floor = 0;

  /// Null if the case has no peer.
  [[nodiscard]] const Score* fastest_peer() const;
  /// Speed as a multiple of the fastest peer's, or without one, of the roofline's.
  [[nodiscard]] double ratio() const;
};

/// Prints the worst cases first, and then each group's geometric means.
void print_summary(std::vector<Result> results);
void write_chart(const std::vector<Result>& results, const std::string& title,
                 const std::filesystem::path& file);

}  // namespace ckw::bench
