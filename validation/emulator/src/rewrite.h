// Turns CUDA source into host C++, keeping every line where it was.
//
// Each asm statement becomes a call into the PTX interpreter. ckw_vec gets an assignment operator, because
// host compilers split the store of a braced list into one store for each element, which would hide the
// width and the alignment of the access. An entry record is appended for each kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx.h"

namespace emu {

// The file name that compiler messages and line tables use.
inline constexpr std::string_view kernel_file = "kernel.cu";
// Followed by a kernel's name, the symbol of its entry record.
inline constexpr std::string_view entry_prefix = "ckw_emu_entry_";

struct HostSource {
  std::string text;
  std::vector<Program> statements;  // By the number that the text passes to ckw_emu_asm.
};

HostSource rewrite(std::string_view cuda, Architecture architecture);

}  // namespace emu
