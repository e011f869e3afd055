// `ckw_parser_seeds FOLDER` writes each parser's seeds to a folder of its name in FOLDER.
#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "core/files.h"
#include "parsers/parsers.h"

int main(int count, char** arguments) {
  if (count != 2) {
    fmt::print(stderr, "usage: ckw_parser_seeds FOLDER\n");
    return 2;
  }
  for (const ckw::parsers::Parser& parser : ckw::parsers::all_parsers()) {
    const std::filesystem::path folder = std::filesystem::path(arguments[1]) / parser.name;
    std::filesystem::create_directories(folder);
    int number = 0;
    for (const std::string_view seed : parser.seeds()) {
      const ckw::Path path = folder / fmt::format("seed-{}", number++);
      ckw::write_file(path, path, std::array{seed}, ckw::Where::current());
    }
  }
}
