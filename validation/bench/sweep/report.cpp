// The sweep's summary and its chart.
#include <fmt/core.h>
#include <fmt/os.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "bench/sweep/sweep.h"

namespace ckw::bench {
namespace {

constexpr std::size_t worst_shown = 25;

void print_means(const std::string& group, const std::vector<Result>& results) {
  std::map<std::string, std::vector<double>> ratios;
  for (const Result& result : results) {
    if (result.group != group) continue;
    const double seconds = result.scores[0].seconds;
    ratios["roofline"].push_back(result.floor / seconds);
    for (const Score& peer : std::span(result.scores).subspan(1))
      ratios[peer.name].push_back(peer.seconds / seconds);
  }
  for (const auto& [peer, all] : ratios) {
    const double logs =
        std::transform_reduce(all.begin(), all.end(), 0.0, std::plus(), [](double x) { return std::log(x); });
    fmt::print("{:<24}{:<12}{:>6}{:>9.2f}x{:>9.2f}x\n", group, peer, all.size(),
               std::exp(logs / static_cast<double>(all.size())), std::ranges::min(all));
  }
}

/// In the order in which they ran.
std::vector<std::string> groups_of(const std::vector<Result>& results) {
  std::vector<std::string> groups;
  for (const Result& result : results) {
    if (groups.empty() || groups.back() != result.group) groups.push_back(result.group);
  }
  return groups;
}

}  // namespace

const Score* Result::fastest_peer() const {
  const Score* fastest = nullptr;
  for (const Score& peer : std::span(scores).subspan(1)) {
    if (peer.name != with_static_sizes && (fastest == nullptr || peer.seconds < fastest->seconds))
      fastest = &peer;
  }
  return fastest;
}

double Result::ratio() const {
  const Score* peer = fastest_peer();
  return (peer != nullptr ? peer->seconds : floor) / scores[0].seconds;
}

void print_summary(std::vector<Result> results) {
  const std::vector<std::string> groups = groups_of(results);
  std::ranges::sort(results, {}, &Result::ratio);
  fmt::print("\n{:<64}{:>12}{:>10}  {:<10}{:>10}\n", "The worst cases", "microseconds", "ratio", "against",
             "roofline");
  for (const Result& result : std::span(results).first(std::min(results.size(), worst_shown))) {
    const Score* peer = result.fastest_peer();
    const double seconds = result.scores[0].seconds;
    fmt::print("{:<64}{:>12.1f}{:>9.2f}x  {:<10}{:>9.2f}x\n", result.group + "/" + result.name, seconds * 1e6,
               result.ratio(), peer != nullptr ? peer->name : "roofline", result.floor / seconds);
  }
  fmt::print("\n{:<24}{:<12}{:>6}{:>10}{:>10}\n", "Geometric means", "against", "cases", "mean", "worst");
  for (const std::string& group : groups) print_means(group, results);
}

void write_chart(const std::vector<Result>& results, const std::string& title,
                 const std::filesystem::path& file) {
  // A row for each group and a dot for each case, on an axis of powers of two.
  constexpr int lowest = -5;
  constexpr int highest = 3;
  constexpr int left = 190;
  constexpr int top = 60;
  constexpr int octave = 80;
  constexpr int row_height = 28;
  const std::vector<std::string> groups = groups_of(results);
  const auto x_of = [](double power) {
    return left + ((std::clamp<double>(power, lowest, highest) - lowest) * octave);
  };
  const std::int64_t bottom = top + (std::ssize(groups) * row_height);

  fmt::ostream out = fmt::output_file(file.string());
  out.print(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' "
      "font-size='13'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n<text x='10' y='24' font-size='15'>{}</text>\n",
      x_of(highest) + 40, bottom + 30, title);
  for (int power = lowest; power <= highest; ++power) {
    out.print(
        "<path d='M{0} {1}V{2}' stroke='{3}'/><text x='{0}' y='{4}' text-anchor='middle'>{5:.2g}x</text>\n",
        x_of(power), top - (row_height / 2), bottom, power == 0 ? "black" : "#ddd", bottom + 18,
        std::exp2(power));
  }
  for (std::int64_t y = top; const std::string& group : groups) {
    out.print("<text x='10' y='{}'>{}</text>\n", y + 4, group);
    for (const Result& result : results) {
      if (result.group != group) continue;
      out.print(
          "<circle cx='{:.1f}' cy='{}' r='5' fill='#1f6fb2' opacity='0.6'><title>{}: "
          "{:.2f}x</title></circle>\n",
          x_of(std::log2(result.ratio())), y, result.name, result.ratio());
    }
    y += row_height;
  }
  out.print("</svg>\n");
}

}  // namespace ckw::bench
