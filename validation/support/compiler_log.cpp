#include "support/compiler_log.h"

#include <sstream>

namespace ckw::test {

std::string faults_in_log(const std::string& log, const BuildOptions& options) {
  std::string faults;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const auto has = [&](const std::string& text) { return line.find(text) != std::string::npos; };
    // ptxas writes "    8 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads".
    const auto uses = [&](const std::string& what) {
      return has(" bytes " + what) && !has(" 0 bytes " + what);
    };
    const bool warns = has("warning:") || has("warning #") || has("warning :") || has("(C75");
    const bool spills = uses("spill stores") || uses("spill loads");
    const bool stack = uses("stack frame") && !options.allow_stack;
    if (warns || (!options.allow_spills && (spills || stack))) faults += line + "\n";
  }
  return faults;
}

}  // namespace ckw::test
