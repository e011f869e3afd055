#include "fuzz/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "fuzz/interpreter.h"
#include "fuzz/listing.h"
#include "support/compiler_log.h"
#include "support/guarded.h"

namespace ckw::fuzz {
namespace {

bool is_written(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::output || parameter.kind == Parameter::Kind::inout;
}

std::string difference(const test::Array& array, const Memory& expected) {
  const Memory actual = elements_of(array);
  std::string text;
  int wrong = 0;
  for (std::int64_t flat = 0; flat < actual.size(); ++flat) {
    if (expected[flat].allows(actual[flat]) || ++wrong > 4) continue;
    text += fmt::format("\n  element {} is {}, not {}{}", flat, to_string(actual[flat], array.dtype()),
                        to_string(expected[flat], array.dtype()), expected.written(flat) ? "" : " as before");
  }
  return wrong == 0 ? "" : fmt::format("{} has {} wrong elements:{}", to_string(array.desc()), wrong, text);
}

/// What is wrong after one launch; empty if nothing is.
std::string launch(const Program& program, const Bench& bench, const std::vector<test::Array>& before,
                   const std::vector<Memory>& after) {
  const std::vector<Parameter>& parameters = program.kernel().parameters;
  std::map<std::size_t, test::Guarded> buffers;
  std::deque<TensorView> images;
  std::vector<LaunchArgument> arguments;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind == Parameter::Kind::scalar) {
      arguments.emplace_back(before[i].number(0));
    } else if (parameters[i].spec.storage == TensorStorage::image) {
      arguments.emplace_back(images.emplace_back(bench.device.image(before[i].dtype(), before[i].dims())));
      images.back().upload_bytes(before[i].dtype(), before[i].bytes());
    } else {
      arguments.emplace_back(
          buffers.try_emplace(i, bench.device, before[i], bench.checks_bounds).first->second.view());
    }
  }
  program.launch(arguments);

  for (const auto& [i, buffer] : buffers) {
    test::Array result = before[i];
    std::string fault = buffer.collect(is_written(parameters[i]) ? &result : nullptr);
    if (fault.empty() && is_written(parameters[i])) fault = difference(result, after[i]);
    if (!fault.empty()) return parameters[i].name + " = " + fault;
  }
  return "";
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
    for (const Argument& argument : written.arguments)
      after[launch].push_back(elements_of(before[launch].emplace_back(initial_data(argument, launch))));
    interpret(written.program, after[launch]);
    for (const Memory& tensor : after[launch]) {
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
    outcome.kind =
        error.kind() == ErrorKind::does_not_fit ? Outcome::Kind::does_not_fit : Outcome::Kind::throws;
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
