#include "runtime/tuner/checks.h"

#include <algorithm>
#include <set>

#include "core/fail.h"

namespace ckw::tuner {

void check_tunable(const Tunable& tunable, Where where) {
  if (tunable.key.empty()) fail(where, "a tunable needs a key, under which its result is stored");
  if (!tunable.generate) fail(where, "the generate function of {} is empty", tunable.key);
  const SearchSpace& space = tunable.space;
  for (const auto& [name, values] : space.values) {
    if (std::set(values.begin(), values.end()).size() != values.size())
      fail(where, "the search space of {} lists a value of {} twice", tunable.key, name);
    if (!space.initial.contains(name) || std::ranges::count(values, space.initial.at(name)) == 0)
      fail(where, "the initial config of {} must give {} one of that setting's values", tunable.key, name);
  }
  for (const auto& [name, value] : space.initial) {
    if (!space.values.contains(name))
      fail(where, "the initial config of {} has {}, for which the space lists no values", tunable.key, name);
  }
}

void check_options(const TuneOptions& options, Where where) {
  const auto check = [&](const char* name, double value) {
    if (!(value >= 0)) fail(where, "tune: {} must be 0 or more, not {}", name, value);
  };
  check("budget_seconds", options.budget_seconds);
  check("tolerance", options.tolerance.value_or(0));
}

}  // namespace ckw::tuner
