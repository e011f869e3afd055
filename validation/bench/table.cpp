#include "bench/table.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <numeric>

namespace ckw::bench {
namespace {

constexpr int name_width = 34;
constexpr int cell_width = 14;

std::string_view unit_name(Unit unit) {
  if (unit == Unit::microseconds) return "microseconds";
  return unit == Unit::gflops ? "GFLOP/s" : "GB/s";
}

void print_row(std::string_view name, const std::vector<std::string>& cells) {
  fmt::print("{:<{}}", name, name_width);
  for (const std::string& cell : cells) fmt::print("{:>{}}", cell, cell_width);
  fmt::print("\n");
  std::fflush(stdout);
}

std::string ratio_cell(double ratio) { return fmt::format("{:.2f}x", ratio); }

}  // namespace

void Table::start_group(const Group& group, const std::vector<Score>& scores) {
  end_group();
  group_ = &group;
  log_ratios_.assign(scores.size() - 1, {});

  std::vector<std::string> cells;
  cells.reserve(2 * scores.size());
  for (const Score& score : scores) cells.push_back(score.name);
  for (std::size_t peer = 1; peer < scores.size(); ++peer) cells.push_back("vs " + scores[peer].name);
  fmt::print("\n");
  print_row(fmt::format("{} ({})", group.name, unit_name(group.unit)), cells);
}

void Table::add(const Group& group, const std::string& name, double work, const std::vector<Score>& scores) {
  if (group_ != &group || scores.size() > log_ratios_.size() + 1) start_group(group, scores);

  std::vector<std::string> cells;
  cells.reserve(2 * scores.size());
  for (const Score& score : scores) {
    const double figure =
        group.unit == Unit::microseconds ? score.seconds / work * 1e6 : work / score.seconds * 1e-9;
    cells.push_back(fmt::format("{:.2f}", figure));
  }
  cells.resize(log_ratios_.size() + 1);
  for (std::size_t peer = 1; peer < scores.size(); ++peer) {
    const double ratio = scores[peer].seconds / scores[0].seconds;
    log_ratios_.at(peer - 1).push_back(std::log(ratio));
    cells.push_back(ratio_cell(ratio));
  }
  print_row("  " + name, cells);
}

void Table::end_group() {
  if (group_ != nullptr && !log_ratios_.empty() && log_ratios_[0].size() > 1) {
    std::vector<std::string> cells(log_ratios_.size() + 1);
    for (const std::vector<double>& logs : log_ratios_) {
      cells.push_back(
          ratio_cell(std::exp(std::reduce(logs.begin(), logs.end()) / static_cast<double>(logs.size()))));
    }
    print_row("  geometric mean", cells);
  }
  group_ = nullptr;
}

}  // namespace ckw::bench
