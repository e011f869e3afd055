// Loading NVIDIA's libraries at run time, so that a program also starts on a machine without them.
#pragma once

#include <dlfcn.h>

#include <string>
#include <string_view>
#include <utility>

#include "core/fail.h"

namespace ckw::cuda {

/// Stays loaded until the process ends: the driver has threads of its own.
class Library {
 public:
  /// `remedy` says what to install if the library or a function of it is missing.
  Library(std::string path, std::string remedy, Where where)
      : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)),
        path_(std::move(path)),
        remedy_(std::move(remedy)),
        where_(where) {
    if (handle_ == nullptr) fail(ErrorKind::device, where, "CUDA cannot load {}. {}", dlerror(), remedy_);
  }

  template <typename Function>
  [[nodiscard]] Function* find(const char* name) const {
    void* const address = dlsym(handle_, name);
    if (address == nullptr)
      fail(ErrorKind::device, where_, "CUDA finds no {} in {}. {}", name, path_, remedy_);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
  std::string path_;
  std::string remedy_;
  Where where_;
};

}  // namespace ckw::cuda

// Declares a member that points to `function` in the member `library`. The second macro lets cuda.h first
// turn the name into its versioned one, as cuMemAlloc into cuMemAlloc_v2.
#define CKW_IMPORT(member, function) CKW_IMPORT_EXPANDED(member, function)
#define CKW_IMPORT_EXPANDED(member, function) \
  decltype(function)* const member = library.find<decltype(function)>(#function)  // NOLINT(bugprone-macro-*)
