// Saving results, so that a failure or a kill leaves the earlier file as it was.
#pragma once

#include <string>
#include <string_view>

#include "ckw/npy.h"

namespace ckw::offline {

/// The text goes to another file in the same folder, which then takes the place of `path` in one step.
void save_text(const std::string& path, std::string_view text, Where where = Where::current());

/// The same for a .npy file. A type that NumPy lacks is saved as its `npy_type`.
void save_npy(const std::string& path, const NpyArray& array, Where where = Where::current());

/// The type in which NumPy can hold a type's values, apart from those that need more than 64 bits.
[[nodiscard]] DType npy_type(DType type);

}  // namespace ckw::offline
