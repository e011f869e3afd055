// Layout inference: union-find over axes.
//
// Each axis of each nest is a variable. A nest that reads a value from registers ties its axes to the
// value's. Some ops fix their layout; the rest is assigned tile by tile, dots first and then the largest. A
// tie that would join two fixed layouts, or leave one tile using the same threads twice, is reported for
// staging.
#include <algorithm>

#include <numeric>
#include <ranges>

#include "core/carriers.h"
#include "core/fail.h"
#include "core/images.h"
#include "lower/access_patterns.h"
#include "lower/plan.h"
#include "lower/spread.h"

namespace ckw::lower {
namespace {

/// A transposing copy goes through shared memory if the tile is at least this long both ways.
constexpr int worth_transposing = 16;

TileLayout distributed(const tir::Type& type, const Distribution& distribution) {
  TileLayout layout;
  int stride = 1;
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    const int threads = distribution.threads[axis];
    const int run = distribution.run[axis];
    layout[axis] = {
        {.size = run}, {.size = threads, .stride = stride}, {.size = type.shape[axis] / run / threads}};
    stride *= threads;
  }
  return layout;
}

/// Whether nothing is known of where a plain tensor's rows start, beyond a whole element.
bool has_unaligned_rows(const TensorSpec& spec) {
  if (!spec.blocks.empty() || spec.rank() < 2) return false;
  const auto is_odd = [](const Extent& extent, int unit) {
    return extent.value.value_or(extent.multiple_of) % (2 * unit) != 0;
  };
  const int inner = spec.contiguous_axis();
  if (inner < 0) return true;
  const int outer = inner == 0 ? 1 : inner - 1;
  return spec.dims[outer].value != 1 &&
         (spec.strides.empty() ? is_odd(spec.dims[inner], 1)
                               : is_odd(spec.strides[outer], size_of(spec.dtype)));
}

class LayoutInference {
 public:
  LayoutInference(const tir::Program& program, Plan& plan)
      : program_(program),
        plan_(plan),
        parents_(program.ops.size() * max_tile_rank),
        classes_(parents_.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::vector<Reach> run(std::vector<Id> nests, bool hurried) {
    for (const Id nest : nests) fix(nest);
    for (const Id nest : nests) tie_reaches(nest);
    if (!conflicts_.empty()) return conflicts_;

    for (const Id nest : nests) vote(nest);
    std::ranges::stable_sort(nests, std::greater(), [&](Id nest) {
      return std::pair(program_[nest].kind == Kind::dot, nest_type(program_, nest).elements());
    });
    for (const Id nest : nests) {
      if (assign(nest)) continue;
      const std::vector<Reach> many = hurried ? ties_across_axes() : std::vector<Reach>();
      return many.empty() ? std::vector{tie_to_cut(nest)} : many;
    }
    return {};
  }

 private:
  struct AxisClass {
    std::optional<AxisLayout> layout;
    /// The widest access that wants neighbouring elements along it.
    int lanes = 0;
    int least_run = 1;
    /// The elements of the largest such access.
    std::int64_t weight = 0;
  };
  struct Tie {
    Id nest;
    Reach reach;
  };

  /// The nest whose axes a value's, or another nest's, are by construction.
  [[nodiscard]] Id owner(Id id) const {
    const tir::Op& op = program_[id];
    if (op.kind == Kind::result || (op.kind == Kind::read && plan_[id].home == Home::lazy))
      return op.operands[0];
    if (op.kind == Kind::assign) return op.operands[1];
    return op.kind == Kind::map && plan_[id].partner != none ? plan_[id].partner : id;
  }

  int find(Id id, int axis) {
    int variable = (owner(id) * max_tile_rank) + axis;
    while (parents_[variable] != variable) variable = parents_[variable] = parents_[parents_[variable]];
    return variable;
  }

  AxisClass& class_of(Id id, int axis) { return classes_[find(id, axis)]; }

  bool join(int a, int b) {
    if (classes_[a].layout && classes_[b].layout && classes_[a].layout != classes_[b].layout) return false;
    if (!classes_[b].layout) classes_[b] = classes_[a];
    parents_[a] = b;
    return true;
  }

  void fix(Id nest) {
    const tir::Op& op = program_[nest];
    const tir::Type& type = nest_type(program_, nest);
    std::optional<TileLayout> layout = plan_[nest].anchor;
    if (op.kind == Kind::local || op.kind == Kind::assemble)
      layout = distributed(type, op.get<Distribution>());
    for (int axis = 0; layout && axis < type.rank; ++axis) class_of(nest, axis).layout = (*layout)[axis];
    if (op.kind == Kind::read || (op.kind == Kind::dot && plan_[nest].partner != none)) {
      // A copy of a variable has its layout; a dot that accumulates in one is tied to it by its assignment.
      const Id variable = op.kind == Kind::read ? op.operands[0] : plan_[nest].partner;
      for (int axis = 0; axis < op.type.rank; ++axis) {
        ensure(join(find(nest, axis), find(variable, axis)), "a variable has two fixed layouts");
      }
    }
  }

  /// Whether a store would take a load's elements across the grain, so that one side could not coalesce.
  [[nodiscard]] bool transposes(Id nest, const Reach& load) const {
    const int written = plan_[nest].write_axis;
    const int own = contiguous_axis(program_, program_[load.value]);
    if (program_[nest].kind != Kind::store || written < 0 || own < 0) return false;
    const PerAxis<int>& shape = program_[nest].type.shape;
    return load.axes[own] != written && std::ranges::count(load.axes, written) > 0 &&
           std::min(shape[written], program_[load.value].type.shape[own]) >= worth_transposing;
  }

  void tie_reaches(Id nest) {
    for (const Reach& reach : plan_[nest].reaches) {
      const tir::Op& value = program_[reach.value];
      if (value.kind == Kind::stage || value.type.scope == Scope::thread) continue;
      const bool loaded = value.kind == Kind::load && plan_[reach.value].home == Home::lazy;
      if (loaded ? transposes(nest, reach) : !tie(nest, reach)) conflicts_.push_back(reach);
    }
  }

  bool tie(Id nest, const Reach& reach) {
    if (reach.shifted) return false;
    for (int axis = 0; axis < program_[reach.value].type.rank; ++axis) {
      if (reach.axes[axis] >= 0 && !join(find(reach.value, axis), find(nest, reach.axes[axis]))) return false;
    }
    // Staging what a stage reads would help nothing.
    const bool copies = program_[nest].kind == Kind::stage && reach.user == nest;
    if (!copies && owner(nest) != reach.value) ties_.push_back({nest, reach});
    return true;
  }

  void vote(Id nest) {
    const OpPlan& planned = plan_[nest];
    const int axis = preferred_axis(program_, plan_, nest);
    if (axis < 0) return;
    if (writes_image(program_, nest)) class_of(nest, axis).least_run = texel_elements;
    if (program_[nest].kind == Kind::store &&
        is_nibble(program_.tensor_of(program_[nest]).parameter.spec.dtype)) {
      int& least_run = class_of(nest, axis).least_run;
      least_run = std::max(least_run, 2);
    }
    std::int64_t& weight = class_of(nest, axis).weight;
    weight = std::max(weight, nest_type(program_, nest).elements());
    int& lanes = class_of(nest, axis).lanes;
    const bool wide = planned.element_bytes > 0 && !only_single_accesses(nest);
    lanes = std::max(lanes, wide ? widest_lanes(program_.target, planned.element_bytes) : 1);
  }

  /// Whether CUDA would access all of the nest's tensors one element at a time. Neighbouring threads should
  /// then take neighbouring elements.
  [[nodiscard]] bool only_single_accesses(Id nest) const {
    if (program_.target.language != Language::cuda) return false;
    const auto is_single = [&](Id id) {
      const tir::Op& op = program_[id];
      if (op.kind == Kind::stage) return false;
      const bool accesses =
          op.kind == Kind::store || (op.kind == Kind::load && (id == nest || plan_[id].home == Home::lazy));
      return !accesses || has_unaligned_rows(program_.tensor_of(op).parameter.spec);
    };
    return is_single(nest) && std::ranges::all_of(plan_[nest].reaches, is_single, &Reach::value);
  }

  /// Lays out the nest's free axes. Fails if its axes then share threads.
  bool assign(Id nest) {
    const tir::Type& type = nest_type(program_, nest);
    SpreadRequest request{.type = type, .threads = plan_.threads, .square = program_[nest].kind == Kind::dot};
    const int preferred = preferred_axis(program_, plan_, nest);
    for (int axis = 0; axis < type.rank; ++axis) {
      const AxisClass& known = class_of(nest, axis);
      request.fixed[axis] = known.layout;
      request.lanes[axis] = known.lanes;
      request.least_run[axis] = known.least_run;
      const bool outweighs = known.lanes > 0 && (request.first_axis < 0 ||
                                                 known.weight >= class_of(nest, request.first_axis).weight);
      if (axis == preferred || (preferred < 0 && outweighs)) request.first_axis = axis;
    }
    const std::optional<TileLayout> layout = spread(request);
    if (!layout) return false;
    for (int axis = 0; axis < type.rank; ++axis) {
      std::optional<AxisLayout>& known = class_of(nest, axis).layout;
      if (known && known != (*layout)[axis]) return false;
      known = (*layout)[axis];
    }
    plan_[nest].layout = *layout;
    return true;
  }

  /// Without these, no two axes of one tile are tied together.
  [[nodiscard]] std::vector<Reach> ties_across_axes() const {
    std::vector<Reach> crossing;
    for (const Tie& tie : ties_) {
      bool crosses = false;
      for (int axis = 0; axis < program_[tie.reach.value].type.rank; ++axis)
        crosses = crosses || (tie.reach.axes[axis] >= 0 && tie.reach.axes[axis] != axis);
      if (crosses) crossing.push_back(tie.reach);
    }
    return crossing;
  }

  /// Of the ties at this nest, the one with the smallest value; else any that touches one of its axes.
  Reach tie_to_cut(Id nest) {
    const auto touches = [&](const Tie& tie) {
      for (int axis = 0; axis < nest_type(program_, nest).rank; ++axis) {
        for (const int other : tie.reach.axes) {
          if (other >= 0 && find(tie.nest, other) == find(nest, axis)) return true;
        }
      }
      return false;
    };
    const auto merit = [&](const Tie& tie) {
      const bool at_nest = owner(tie.nest) == owner(nest) || owner(tie.reach.value) == owner(nest);
      const bool reorders =
          !std::ranges::is_sorted(tie.reach.axes | std::views::filter([](int a) { return a >= 0; }));
      return std::tuple(touches(tie), reorders, at_nest, -program_[tie.reach.value].type.elements());
    };
    ensure(!ties_.empty(), "a tile uses threads twice but is tied to nothing");
    return std::ranges::max(ties_, {}, merit).reach;
  }

  const tir::Program& program_;
  Plan& plan_;
  std::vector<int> parents_;
  std::vector<AxisClass> classes_;
  std::vector<Tie> ties_;
  std::vector<Reach> conflicts_;
};

}  // namespace

int preferred_axis(const tir::Program& program, const Plan& plan, Id nest) {
  // Global memory matters more than a stage.
  const bool writes_first = program[nest].kind != Kind::stage || plan[nest].read_axis < 0;
  return writes_first && plan[nest].write_axis >= 0 ? plan[nest].write_axis : plan[nest].read_axis;
}

std::vector<Reach> infer_layouts(const tir::Program& program, Plan& plan, bool hurried) {
  std::vector<Id> shared_nests;
  program.walk([&](Id id) {
    if (!is_nest(program, plan, id)) return;
    const tir::Type& type = nest_type(program, id);
    if (type.scope == Scope::group && plan.threads > 1) {
      shared_nests.push_back(id);
    } else {
      plan[id].layout = whole_in_registers(type);
    }
  });
  return shared_nests.empty() ? std::vector<Reach>()
                              : LayoutInference(program, plan).run(std::move(shared_nests), hurried);
}

}  // namespace ckw::lower
