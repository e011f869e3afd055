// What may be a name in OpenCL C, CUDA and C++ alike.
#pragma once

#include <string>
#include <string_view>

namespace ckw {

/// Appends the letters and digits of any text, with one underscore for each run of anything else between
/// them. Very long text is cut short.
void append_identifier(std::string& out, std::string_view text);

/// Whether a language, its library or a vendor's macros may claim the name. No such name ends in an
/// underscore.
[[nodiscard]] bool is_reserved(std::string_view name);

/// Whether a name that a local may hide cannot be declared at file scope, beside the C library's.
[[nodiscard]] bool is_reserved_at_file_scope(std::string_view name);

}  // namespace ckw
