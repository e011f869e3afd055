// Running work in a child process that meets a full disk or is killed.
#pragma once

#include <functional>

namespace ckw::test {

/// Runs `work` in a process whose files cannot grow past 20 kB. Trying it is an error, or else kills the
/// process. The result is that of `waitpid`, so 0 if `work` gave true.
[[nodiscard]] int with_small_disk(bool kills, const std::function<bool()>& work);

/// Kills `work` just before its system call of this number, from 0, among those that can change a file. False
/// if it ends first.
[[nodiscard]] bool kill_before_call(int number, const std::function<void()>& work);

/// Whether `work` gives true in a process that has no privileges.
[[nodiscard]] bool as_plain_user(const std::function<bool()>& work);

}  // namespace ckw::test
