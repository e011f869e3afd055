#include "fuzz/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <ranges>
#include <utility>

#include "fuzz/interpreter.h"
#include "fuzz/listing.h"
#include "fuzz/placed.h"
#include "support/compiler_log.h"

namespace ckw::fuzz {
namespace {

/// What is wrong after one launch; empty if nothing is.
std::string launch(const Program& program, const Bench& bench,
                   const std::vector<std::vector<test::Array>>& before, const std::vector<Tensors>& after) {
  const std::vector<Parameter>& parameters = program.kernel().parameters;
  std::deque<Placed> placed;
  std::vector<LaunchArgument> arguments;
  arguments.reserve(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i)
    arguments.push_back(
        placed.emplace_back(bench.device, parameters[i], before[i], bench.checks_bounds).argument());
  program.launch(arguments);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const std::string fault = placed[i].fault(after[i]); !fault.empty())
      return parameters[i].name + " = " + fault;
  }
  return "";
}

/// Whether ckw has refused what its manual says that it may: a tile can be too large, or be dealt out to the
/// threads in parts of bytes or texels.
bool is_refusal(const Error& error) {
  const std::string_view text = error.what();
  return error.kind() == ErrorKind::does_not_fit || text.find("in odd runs") != std::string_view::npos ||
         text.find("written in whole texels") != std::string_view::npos;
}

/// PoCL copies the rest of a kernel for each way past a block with a barrier. About 10,000 ways take it many
/// minutes.
bool swamps_pocl(std::string_view source) {
  constexpr double most_ways = 2000;
  struct Block {
    double ways = 1;
    bool has_barrier = false;
  };
  std::vector<Block> open(1);
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (source.substr(at).starts_with("barrier(")) open.back().has_barrier = true;
    if (source[at] == '{') open.emplace_back();
    if (source[at] != '}') continue;
    const Block closed = open.back();
    open.pop_back();
    if (closed.has_barrier) open.back() = {.ways = open.back().ways * (closed.ways + 1), .has_barrier = true};
  }
  return open.back().ways > most_ways;
}

/// Every third kernel runs with 64-bit indices.
Kernel finished(const Recipe& recipe, const Bench& bench) {
  Kernel kernel = generate(recipe, bench.target).writer.finish();
  if (recipe.seed % 3 == 0 && !kernel.wide_source.empty()) {
    kernel.source = std::exchange(kernel.wide_source, "");
    kernel.index_type = i64;
  }
  if (bench.tamper) bench.tamper(kernel.source);
  return kernel;
}

}  // namespace

Expectation::Expectation(const Case& written) {
  for (int launch = 0; launch < launches; ++launch) {
    for (const Argument& argument : written.arguments) {
      std::ranges::transform(before[launch].emplace_back(initial_data(argument, launch)),
                             std::back_inserter(after[launch].emplace_back()), elements_of);
    }
    interpret(written.program, after[launch]);
    for (const Memory& tensor : std::views::join(after[launch])) {
      for (std::int64_t flat = 0; flat < tensor.size(); ++flat) {
        written_elements += tensor.written(flat) ? 1 : 0;
        known_elements += tensor.written(flat) && tensor[flat].known() ? 1 : 0;
      }
    }
  }
}

Outcome run(const Recipe& recipe, const Bench& bench, const Expectation& expected) {
  Outcome outcome;
  try {
    Kernel kernel = finished(recipe, bench);
    if (bench.device.info().driver.starts_with("Portable Computing Language") && swamps_pocl(kernel.source))
      return {.kind = Outcome::Kind::does_not_fit,
              .text = "it has too many barriers under conditions for PoCL"};
    outcome.source = kernel.source;
    const Program program = bench.device.build(std::move(kernel));
    outcome.warnings = test::faults_in_log(program.build_log(), {});
    for (int i = 0; i < launches && !outcome.failed(); ++i) {
      const std::string fault = launch(program, bench, expected.before[i], expected.after[i]);
      if (fault.empty()) continue;
      outcome.kind = Outcome::Kind::differs;
      outcome.text = fmt::format("launch {}: {}", i, fault);
    }
  } catch (const Error& error) {
    outcome.kind = is_refusal(error) ? Outcome::Kind::does_not_fit : Outcome::Kind::throws;
    outcome.text = error.what();
  }
  return outcome;
}

Outcome run(const Recipe& recipe, const Bench& bench) {
  return run(recipe, bench, Expectation(generate(recipe, bench.target)));
}

Recipe shrink(Recipe recipe, const Bench& bench) {
  const Outcome::Kind kind = run(recipe, bench).kind;
  const auto try_without = [&](std::span<const Key> keys) {
    Recipe smaller = recipe;
    smaller.dropped.insert(keys.begin(), keys.end());
    const bool still_fails = run(smaller, bench).kind == kind;
    if (still_fails) recipe = std::move(smaller);
    return still_fails;
  };
  const auto keys_left = [&] { return generate(recipe, bench.target).keys; };

  // Most often one program fails by itself, and a kernel of one is the cheapest to build.
  std::vector<Key> programs = keys_left();
  std::erase_if(programs, [](Key key) { return key >= key_base; });
  for (const Key kept : programs) {
    std::vector<Key> others = programs;
    std::erase(others, kept);
    if (others.empty() || try_without(others)) break;
  }
  std::set<Key> tried;
  while (true) {
    const std::vector<Key> keys = keys_left();
    const auto next = std::ranges::find_if(keys, [&](Key key) { return !tried.contains(key); });
    if (next == keys.end()) return recipe;
    tried.insert(*next);
    try_without({next, 1});
  }
}

std::string describe(const Recipe& recipe, const Bench& bench) {
  const Outcome outcome = run(recipe, bench);
  return fmt::format("{}\n\nSeed {} on {}, without: {}\n\n{}\n{}", outcome.text, recipe.seed,
                     bench.target.name, fmt::join(recipe.dropped, " "),
                     listing(generate(recipe, bench.target)), outcome.source);
}

}  // namespace ckw::fuzz
