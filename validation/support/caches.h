// What the tests of the cache, the tuner and faults share.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "ckw/runtime/cache.h"
#include "support/harness.h"

namespace ckw::test {

/// One device of each back end, and every real GPU. The code's shape does not matter to these tests.
[[nodiscard]] inline auto each_back_end() {
  std::vector<Rig> rigs = all_rigs();
  std::erase_if(rigs, [](const Rig& rig) {
    const bool wanted = rig.target == "opencl-cpu" || rig.target == "cuda-sm80" || rig.kind == Rig::Kind::gpu;
    return !wanted || rig.kind == Rig::Kind::oclgrind;
  });
  return testing::ValuesIn(rigs);
}

/// A new folder for the length of a test. A death test's process gets the same one.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* const inherited = std::getenv(variable);
    path_ = inherited != nullptr ? inherited : testing::TempDir() + "ckw-XXXXXX";
    if (inherited == nullptr) setenv(variable, mkdtemp(path_.data()), 1);
  }
  ~TemporaryFolder() {
    unsetenv(variable);
    std::filesystem::remove_all(path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  static constexpr const char* variable = "CKW_TEST_FOLDER";
  std::string path_;
};

/// Gives each test a cache of its own.
class WithCache : public OnDevice {
 protected:
  /// As a new process would find it: a new device, with a new handle to the folder.
  [[nodiscard]] Device reopen(const std::string& name = "cache") const {
    Device fresh = Device::open(GetParam().device, GetParam().libraries);
    fresh.set_cache(Cache({.folder = folder.path() + "/" + name}));
    return fresh;
  }

  TemporaryFolder folder;
};

}  // namespace ckw::test
