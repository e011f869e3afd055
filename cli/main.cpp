// The `ckw` command: its arguments, its help and its exit status.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <new>
#include <optional>
#include <span>

#include "ckw/graph/operators.h"
#include "commands.h"
#include "errors.h"

namespace ckw::cli {
namespace {

constexpr int failed = 1;
constexpr int bad_arguments = 2;

constexpr const char* examples =
    R"(FILE is a graph file (.json) or an ONNX model. run, bench and explain also take a generated folder.

Examples:
  ckw generate mlp.json --target cuda-sm80 -o kernels
  ckw run mlp.json --input x=x.npy --input w=w.npy -o results
  ckw bench mlp.json --dim batch=128
  ckw tune mlp.json --dim batch=128 --budget 30
  ckw explain mlp.json --dot | dot -Tsvg > mlp.svg)";

/// Lets one `--input` or `--dim` take several NAME=VALUE words, and still leaves FILE alone wherever it
/// stands. The words come out last first, as CLI11 takes them.
std::vector<std::string> with_repeated_options(std::span<char*> arguments) {
  std::vector<std::string> words;
  std::string_view option;
  for (const std::string_view word : arguments) {
    if (word.starts_with('-')) {
      option = word == "--input" || word == "-i" || word == "--dim" ? word : "";
    } else if (!option.empty() && words.back() != option && word.find('=') != std::string_view::npos &&
               access(std::string(word).c_str(), F_OK) != 0) {
      words.emplace_back(option);
    }
    words.emplace_back(word);
  }
  return {words.rbegin(), words.rend()};
}

class Parser {
 public:
  Parser() {
    app_.footer(examples);
    app_.set_version_flag("--version", "ckw " CKW_VERSION);
    app_.require_subcommand(0, 1);
    add("devices", devices, "List the devices and the targets", "");
    add_generate();
    add_run();
    add_bench();
    add_tune();
    add_explain();
    add("schema", schema, "Print the JSON Schema of graph files", " > graph.schema.json");
  }

  int main(std::span<char*> arguments) {
    try {
      std::vector<std::string> words = with_repeated_options(arguments);
      app_.parse(words);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      fmt::print(stderr, "ckw: {}\nTry --help.\n", misspelling().value_or(error.what()));
      return bad_arguments;
    }
    if (!app_.get_subcommands().empty()) return 0;
    fmt::print(stderr, "{}", app_.help());
    return bad_arguments;
  }

 private:
  /// Of the first word that is no subcommand or option, if a real one is near.
  std::optional<std::string> misspelling() const {
    const std::vector<std::string> words = app_.remaining(true);
    if (words.empty()) return std::nullopt;
    std::vector<std::string> names;
    if (app_.get_subcommands().empty()) {
      for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    } else {
      for (const CLI::Option* option : app_.get_subcommands()[0]->get_options())
        names.push_back(option->get_name());
    }
    const std::string word = words[0].substr(0, words[0].find('='));
    const std::string nearest = graph::suggestion(word, {names.begin(), names.end()});
    return nearest.empty() ? std::nullopt : std::optional(fmt::format("'{}' is not known.{}", word, nearest));
  }

  CLI::App& add(const std::string& name, void (*action)(const Options&), const std::string& summary,
                const std::string& example) {
    return *app_.add_subcommand(name, summary)
                ->footer("Example:\n  ckw " + name + example)
                ->callback([this, action] { action(options_); });
  }

  static void add_list(CLI::App& command, const std::string& name, std::vector<std::string>& list,
                       const std::string& form, const std::string& help) {
    command.add_option(name, list, help)->type_name(form)->allow_extra_args(false);
  }

  CLI::Option* add_planning(CLI::App& command, const std::string& target_help, const std::string& device_help,
                            const std::string& dim_help) {
    CLI::Option* file = command.add_option("FILE", options_.file, "The graph")->type_name("")->required();
    command.add_option("-t,--target", options_.target, target_help)->type_name("TARGET");
    command.add_option("-d,--device", options_.device, device_help)->type_name("DEVICE");
    add_list(command, "--dim", options_.dims, "NAME=N", dim_help);
    add_list(command, "-i,--input", options_.inputs, "NAME=FILE.npy", "An input, which also gives its dims");
    command.add_flag("--no-fuse", options_.no_fuse, "Give each node kernels of its own");
    command.add_flag("--tf32", options_.tf32, "Let tensor cores multiply f32 as TF32");
    return file;
  }

  CLI::Option* add_running(CLI::App& command) {
    CLI::Option* file = add_planning(command, "In place of the device's own target",
                                     "An id or part of a name; by default the first GPU, else the CPU",
                                     "The size of a run-time dim that no input file gives");
    command.add_flag("--fixed", options_.fixed, "Write the kernels for these sizes alone");
    return file;
  }

  void add_generate() {
    CLI::App& command = add("generate", generate, "Write kernels, a manifest and a C launcher to a folder",
                            " mlp.json --target opencl-cpu --dim batch=8 -o kernels");
    add_planning(command, "One that `ckw devices` lists; by default opencl-gpu",
                 "Use this device's limits and tuning results", "Fix a run-time dim");
    command.add_option("-o,--output", options_.output, "By default, the file's name without its ending")
        ->type_name("DIR");
    command.add_option("--name", options_.name,
                       "Of the launcher's files and functions; by default the file's");
    command.add_option("--depfile", options_.depfile, "List the files that were read, for Make or Ninja")
        ->type_name("FILE");
    command.add_flag("-q,--quiet", options_.quiet, "Print only errors");
  }

  void add_run() {
    CLI::App& command = add("run", run, "Run a graph, and save each output as NAME.npy",
                            " mlp.json --input x=x.npy --input w=w.npy -o results");
    add_running(command);
    command.add_option("-o,--output", options_.output, "By default, the current folder")->type_name("DIR");
  }

  void add_bench() {
    CLI::App& command = add("bench", bench, "Time a graph and each of its kernels; missing inputs are random",
                            " mlp.json --dim batch=128 --json");
    add_running(command);
    command.add_option("--seconds", options_.seconds, "How long to repeat it")->capture_default_str();
    command.add_flag("--json", options_.json, "Print JSON");
  }

  void add_tune() {
    CLI::App& command =
        add("tune", tune, "Find faster tile sizes for a device, which later commands then use",
            " mlp.json --dim batch=128 --budget 30 --export tuning.json\n"
            "  ckw tune --merge tuning.json");
    add_running(command)->required(false);
    command.add_option("--budget", options_.budget, "The time to spend")
        ->type_name("SECONDS")
        ->capture_default_str();
    add_list(command, "--merge", options_.merge_files, "FILE", "First add these exported results");
    command.add_option("--export", options_.export_file, "At the end, save all stored results")
        ->type_name("FILE");
  }

  void add_explain() {
    CLI::App& command = add("explain", explain, "Show which nodes share a kernel, and each kernel's report",
                            " mlp.json --target cuda-sm80");
    add_planning(command, "Needs no device", "By default, that which `ckw run` uses", "Fix a run-time dim");
    command.add_flag("--dot", options_.dot, "Print a Graphviz picture");
  }

  Options options_;
  CLI::App app_{"Writes, runs and tunes fused OpenCL and CUDA kernels for a graph of operators.", "ckw"};
};

int report(std::string_view message) {
  std::fprintf(stderr, "ckw: %.*s\n", static_cast<int>(message.size()), message.data());
  return failed;
}

}  // namespace
}  // namespace ckw::cli

int main(int count, char** arguments) try {
  // A file past the user's size limit is then an error that cleans up after itself.
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = ckw::cli::Parser().main(std::span(arguments, count).subspan(1));
  return std::fflush(stdout) == 0 ? status : ckw::cli::report("cannot write the standard output.");
} catch (const ckw::Error& error) {
  return ckw::cli::report(ckw::cli::cause_of(error));
} catch (const std::bad_alloc&) {
  return ckw::cli::report("out of memory.");
} catch (const std::exception& error) {
  return ckw::cli::report(error.what());
}
