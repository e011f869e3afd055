// Runs the host's tools on rewritten kernels.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace emu {

// The shared library built from `text`, from the cache where possible. Processes may share the cache.
std::filesystem::path compile(const std::string& text);

// The kernel's line for each code offset in such a library; 0 for code of the shim.
std::vector<int> kernel_lines(const std::filesystem::path& library, std::span<const uint32_t> offsets);

}  // namespace emu
