// The subcommands of `ckw`, apart from the parsing of their arguments.
#pragma once

#include <string>
#include <vector>

namespace ckw::cli {

struct Options {
  std::string file;
  std::string output;
  std::string device;
  std::string target;
  /// As NAME=FILE and NAME=N.
  std::vector<std::string> inputs;
  std::vector<std::string> dims;
  bool fixed = false;
  bool no_fuse = false;
  bool tf32 = false;

  std::string name;
  std::string depfile;
  bool quiet = false;
  bool json = false;
  bool dot = false;
  double seconds = 1;
  double budget = 60;
  std::string export_file;
  std::vector<std::string> merge_files;
};

void devices(const Options& options);
void generate(const Options& options);
void explain(const Options& options);
void schema(const Options& options);
void run(const Options& options);
void bench(const Options& options);
void tune(const Options& options);

}  // namespace ckw::cli
