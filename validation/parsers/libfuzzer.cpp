// libFuzzer's entry points. The variable CKW_PARSER names the parser.
#include <algorithm>
#include <cstdlib>

#include "parsers/parsers.h"

namespace {

using namespace ckw::parsers;

const Parser& chosen_parser() {
  const char* const name = std::getenv("CKW_PARSER");
  return parser_named(name != nullptr ? name : "");
}

std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer fixes these names.
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  (void)chosen_parser().accepts(as_text(data, size));
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  Random random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  const std::string changed = chosen_parser().mutate(as_text(data, size), random).substr(0, room);
  std::ranges::copy(changed, data);
  return changed.size();
}
}
// NOLINTEND(readability-identifier-naming)
