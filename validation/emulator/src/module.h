// A loaded module. The emulator's "cubin" is the CUDA source under a line that names the architecture.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "global_memory.h"
#include "ptx.h"

namespace emu {

// Mirrored by ckw_emu::Entry in shim.h.
struct Entry {
  void (*run)(void** arguments);
  int parameters;
  int parameter_bytes;
  int max_threads;
  const int* parameter_sizes;
};

class Module;

struct Function {
  Module* module = nullptr;
  std::string name;
  const Entry* entry = nullptr;
  int max_shared = shared_without_opt_in;
};

// Compiles the source, so that its errors show now.
std::string make_image(std::string_view cuda, Architecture architecture);
// "sm_90a" and the like.
std::optional<Architecture> parse_architecture(std::string_view name);

class Module {
 public:
  Module(const char* image, const Device& device);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() = default;

  Function& function(const std::string& name);
  [[nodiscard]] bool owns(const Function* function) const;
  [[nodiscard]] const Device& device() const { return device_; }
  std::span<Program> statements() { return statements_; }
  // Where the code and the constant tables are.
  [[nodiscard]] Range extent() const { return extent_; }
  // The source lines of a chain of calls, given as offsets into the extent, innermost first.
  [[nodiscard]] std::string describe(std::span<const uint32_t> calls) const;

 private:
  const Device& device_;
  std::string cuda_;
  std::string path_;
  std::vector<Program> statements_;
  std::unique_ptr<void, int (*)(void*)> library_;
  Range extent_;
  std::map<std::string, Function> functions_;
};

}  // namespace emu
