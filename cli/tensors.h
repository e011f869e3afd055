// Between .npy files and the ports of a graph. A file holds a tensor in its physical order: the axes as they
// lie in memory, and then one for each inner block.
#pragma once

#include <string>

#include "model.h"

namespace ckw::cli {

/// Converts an array to the port's type and layout, and adds the dims that it gives. An array whose shape is
/// not the physical one may have the port's own.
[[nodiscard]] NpyArray for_port(NpyArray array, const InputPort& port, graph::DimValues& dims);

/// In the physical order.
[[nodiscard]] NpyArray for_file(const TensorView& view, const std::string& layout);

/// For any name, a different one that stays inside its folder.
[[nodiscard]] std::string file_name_for(std::string_view name);

}  // namespace ckw::cli
