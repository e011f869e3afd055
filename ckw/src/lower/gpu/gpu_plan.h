// Planning for a GPU's dots: which run on tensor cores, and how their operands reach shared memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lower/gpu/matrix_instruction.h"
#include "lower/plan.h"

namespace ckw::lower {

// dependencies.cpp

/// `roots` and all that they are computed from, each once. The search does not go past an op that `follow`
/// refuses, but does list it.
[[nodiscard]] std::vector<Id> dependencies(const tir::Program& program, std::vector<Id> roots,
                                           const std::function<bool(Id)>& follow);
/// Whether it only computes, or reads an input, so that it can be done again at any time.
[[nodiscard]] bool is_repeatable(const tir::Program& program, Id id);
/// The dot from whose result a value is computed element by element, also through a variable; or none.
[[nodiscard]] Id feeding_dot(const tir::Program& program, Id value);

// plan_cores.cpp

/// Null if the dot cannot run on tensor cores.
[[nodiscard]] const MatrixInstruction* instruction_for(const tir::Program& program, Id dot);
/// The group size that suits the dots on tensor cores; 0 if there is none.
[[nodiscard]] int threads_for_cores(const tir::Program& program);
/// Gives a dot the stage of an earlier one that takes the same value in the same way, if there is one.
[[nodiscard]] bool reuse_stage(tir::Program& program, const Plan& plan, Id dot, int side,
                               const Arrangement& arrangement);
/// Gives the dots that can run on tensor cores their method, layout and stages.
void plan_core_dots(tir::Program& program, Plan& plan, const std::vector<Id>& dots);

// plan_hopper.cpp

/// A factor that is a load of two spans from a plain strided tensor, with rows that are aligned to 16 bytes.
struct Window {
  Id load = none;
  /// The tensor's axes along and across those rows.
  int inner = -1;
  int outer = -1;
  /// The factor's axis along them.
  int tile_axis = -1;
  /// If set, the factor is no such window, for this reason.
  std::string fault{};
};
[[nodiscard]] Window find_window(const tir::Program& program, Id factor);
/// Why TMA cannot fetch operand 0 or 1 of a dot; empty if it can.
[[nodiscard]] std::string tma_obstacle(const tir::Program& program, Id dot, int side);
/// Why the kernel's dots cannot use wgmma; empty if they can.
[[nodiscard]] std::string hopper_obstacle(const tir::Program& program);
/// The ops that a producer must repeat to fetch this factor: its position and the control flow around it.
[[nodiscard]] std::vector<Id> producer_needs(const tir::Program& program, Id factor);

// plan_rings.cpp

/// Finds the stages that can be fetched ahead of their dots, and chooses how far.
void plan_rings(const tir::Program& program, Plan& plan);
/// Takes a slot from the longest ring, to save shared memory. False if none has one to spare.
[[nodiscard]] bool shorten_rings(Plan& plan);

}  // namespace ckw::lower
