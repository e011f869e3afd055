// The contract between a kernel and its launch: its parameters, and what it assumes of them.
#pragma once

#include "lower/plan.h"

namespace ckw::lower {

/// Fills in the parameters, with the inputs that each output may lie on, and what their specs promise.
void declare_contract(const tir::Program& program, const Plan& plan, Kernel& kernel);

/// Has the launch check a condition, unless it does already.
void assume(Kernel& kernel, std::string text, HostExpr holds);

/// Has the launch check that `limit` is within the dim that an access runs along, if the host can compute it.
bool assume_within_dim(const tir::Program& program, const tir::Op& access, int axis, Id limit,
                       Kernel& kernel);

void assume_aligned(const tir::Declaration& tensor, Kernel& kernel);

struct IndexWidths {
  bool narrow = true;
  bool wide = false;
};

/// Which of the two sources a launch can need. Drops the index bounds that need no check at launch.
[[nodiscard]] IndexWidths settle_index_widths(const tir::Program& program, Kernel& kernel);

/// The comment above the kernel.
[[nodiscard]] std::string heading(const Kernel& kernel);

}  // namespace ckw::lower
