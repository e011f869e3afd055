// Counting allocations. Using this replaces the program's operator new.
#pragma once

#include <functional>

namespace ckw::test {

/// How often this thread calls operator new during `action`.
[[nodiscard]] int count_allocations(const std::function<void()>& action);

}  // namespace ckw::test
