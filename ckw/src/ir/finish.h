// The passes that finish a module, in the order in which they run.
#pragma once

#include "ir/kernel_ir.h"

namespace ckw::kir {

/// Marks what the kernel's effects need as live, and unlinks every other statement.
void remove_dead_code(Module& module);

/// Chooses the values that become named constants, and links each into its block. Loads that can be printed
/// at their use leave theirs.
void place_expressions(Module& module);

/// Replaces every hint by an identifier that is legal and hides no other, and lists the parameters.
void assign_names(Module& module);

/// Lays out shared memory, and totals what the kernel needs of a device.
void measure_resources(Module& module);

}  // namespace ckw::kir
