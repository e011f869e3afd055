// Kernels that sweep a domain: elementwise ones, and chains of reductions over one set of axes.
#include <algorithm>
#include <set>

#include "ckw/ops/reorder.h"
#include "graph/joint_folds.h"
#include "graph/kernels.h"
#include "ops/sweep.h"

namespace ckw::graph {
namespace {

using Tensors = std::vector<Strided>;

/// Whether a member of a group has an element for each position of the domain, and not one for each row.
bool is_full(const Grouping& grouping, const Group& group, int id) {
  while (grouping.frame[id] >= 0) id = grouping.net[grouping.frame[id]].inputs[0];
  return grouping.net[id].shape == group.domain;
}

/// Finds how the tensors that a piece touches lie along its domain.
class Footprint {
 public:
  explicit Footprint(const Writing& writing) : writing_(writing), net_(writing.grouping.net) {}

  /// Unset if strides cannot say.
  std::optional<Tensors> all() {
    const Group& group = *writing_.piece.group;
    const View spread{.kind = Kind::broadcast, .shape = group.domain};
    Tensors tensors;
    for (const int id : group.members) {
      const bool stored = std::ranges::binary_search(writing_.piece.stores, id);
      if (writing_.grouping.frame[id] >= 0) {
        if (is_full(writing_.grouping, group, id)) return std::nullopt;
      } else if (!append(tensors, read_by(id), spread) ||
                 (stored && !append(tensors, Tensors{dense(net_, id)}, spread))) {
        return std::nullopt;
      }
    }
    return tensors;
  }

 private:
  static bool append(Tensors& tensors, const std::optional<Tensors>& more, const View& view) {
    return more && std::ranges::all_of(*more, [&](const Strided& tensor) {
             const std::optional<Strided> seen = viewed(tensor, view);
             if (seen && std::ranges::count(tensors, *seen) == 0) tensors.push_back(*seen);
             return seen.has_value();
           });
  }

  /// In the value's own shape, or for a reduction, in that of its input.
  const std::optional<Tensors>& read_by(int id) {
    if (const auto found = known_.find(id); found != known_.end()) return found->second;
    const Primitive& primitive = net_[id];
    if (const std::optional<Strided> stored = writing_.evaluator.strided(id))
      return known_[id] = Tensors{*stored};
    if (primitive.kind == Kind::reduce) return known_[id] = read_by(primitive.inputs[0]);
    const bool is_view = is_strided_view(primitive.kind);
    bool known = is_view || primitive.kind == Kind::map || primitive.inputs.empty();
    known = known && primitive.kind != Kind::iota;
    Tensors tensors;
    for (const int input : primitive.inputs) {
      if (net_[input].kind == Kind::reduce && !writing_.evaluator.strided(input)) continue;
      known = known && append(tensors, read_by(input),
                              is_view ? view_of(primitive) : View{Kind::broadcast, primitive.shape});
    }
    return known_[id] = known ? std::optional(tensors) : std::nullopt;
  }

  const Writing& writing_;
  const Net& net_;
  std::map<int, std::optional<Tensors>> known_;
};

/// The domain with its axes in memory order, and with those joined that follow each other in every tensor.
class Space {
 public:
  explicit Space(const Writing& writing) : group_(*writing.piece.group), evaluator_(writing.evaluator) {
    const Net& net = writing.grouping.net;
    const bool rows = group_.shape == Group::Shape::rows;
    order_ = net[rows ? net[group_.root].inputs[0] : writing.piece.stores[0]].format.order;
    const std::optional<Tensors> tensors = Footprint(writing).all();
    std::erase_if(order_, [&](int axis) { return group_.domain[axis] == 1; });
    if (tensors && !rows) look_for_transposition(*tensors);
    for (std::size_t i = 0; i < order_.size(); ++i) {
      const int axis = order_[i];
      const auto joins = [&](const Strided& tensor) { return continues(tensor, order_[i - 1], axis); };
      if (i > 0 && tensors && reduces(order_[i - 1]) == reduces(axis) &&
          std::ranges::all_of(*tensors, joins)) {
        extents.back() = extents.back() * group_.domain[axis];
        continue;
      }
      if (reduces(axis)) reduced.push_back(static_cast<int>(extents.size()));
      extents.push_back(group_.domain[axis]);
    }
    for (int axis = 0; axis < std::ssize(group_.domain); ++axis) {
      if (group_.domain[axis] == 1) order_.push_back(axis);
    }
  }

  /// A place in the domain, or without `full`, in the shape of a reduction's result. It lasts as long as the
  /// space.
  Place& place(const Position& at, bool full) {
    Dims joined = extents;
    Dims shape = group_.domain;
    if (!full) {
      for (const int axis : reduced) joined[axis] = 1;
      for (const int axis : group_.axes) shape[axis] = 1;
    }
    Place& root = *roots_.emplace_back(std::make_unique<Place>(evaluator_.place(joined, at)));
    Place& ordered = evaluator_.forward(root, {.kind = Kind::reshape, .shape = permuted(shape, order_)}, -1);
    return evaluator_.forward(ordered, {.kind = Kind::transpose, .shape = shape, .axes = inverse(order_)},
                              -1);
  }

  Dims extents;
  std::vector<int> reduced;
  /// Whether some tensor is contiguous along the last axis but one.
  bool transposes = false;

 private:
  [[nodiscard]] bool reduces(int axis) const { return std::ranges::count(group_.axes, axis) > 0; }

  void look_for_transposition(const Tensors& tensors) {
    for (const Strided& tensor : tensors) {
      const auto along = std::ranges::find_if(
          order_, [&](int axis) { return tensor.strides[axis] == size_of(tensor.dtype); });
      if (order_.end() - along < 2 || tensor.strides[order_.back()] == 0) continue;
      std::rotate(along, along + 1, order_.end() - 1);
      transposes = true;
      return;
    }
  }

  const Group& group_;
  Evaluator& evaluator_;
  std::vector<int> order_;
  std::vector<std::unique_ptr<Place>> roots_;
};

/// If all that the piece does is to change a layout, and does so.
bool write_reorder(const Writing& writing) {
  const Primitive& copy = writing.grouping.net[writing.piece.stores[0]];
  if (writing.piece.stores.size() > 1 || (copy.op != "copy" && copy.op != "reorder") ||
      bit_size(copy.dtype) < 8)
    return false;
  const std::optional<Strided> from = writing.evaluator.strided(copy.inputs[0]);
  if (!from) return false;
  Arguments& arguments = writing.evaluator.arguments();
  const Tensor source = arguments.tensor(*from, Parameter::Kind::input);
  ops::reorder(
      writing.w, source,
      arguments.tensor(dense(writing.grouping.net, writing.piece.stores[0]), Parameter::Kind::output));
  return true;
}

const ops::Fold& fold_of(std::string_view op) {
  if (op == "sum" || op == "product") return op == "sum" ? ops::sum_fold : ops::product_fold;
  return op == "max" ? ops::max_fold : ops::min_fold;
}

/// Each reduction, or pair that `fold_jointly` knows, is a pass over the rows, and one more stores what has
/// an element for each position. Where a block holds whole rows, the passes share their values.
void write_rows(const Writing& writing, Space& space, const ops::Sweep& sweep) {
  const Grouping& grouping = writing.grouping;
  const Group& group = *writing.piece.group;
  Evaluator& evaluator = writing.evaluator;
  Place* whole = nullptr;
  if (sweep.whole()) sweep.walk([&](const Position& at) { whole = &space.place(at, true); });
  const auto block = [&](const Position& at) -> Place& {
    return whole != nullptr ? *whole : space.place(at, true);
  };

  evaluator.forget_fixed();
  Place& row = space.place(sweep.result(), false);
  std::set<int> folded;
  for (const int id : group.members) {
    const Primitive& member = grouping.net[id];
    if (grouping.frame[id] >= 0 || member.shape == group.domain || folded.contains(id)) continue;
    if (member.kind != Kind::reduce) {
      evaluator.fix(id, evaluator.value(id, row));
      continue;
    }
    const ops::Source x =
        sweep.reading([&](const Position& at) { return evaluator.value(member.inputs[0], block(at)); });
    if (const std::optional<JointFold> pair = fold_jointly(grouping, id, sweep, x)) {
      evaluator.fix(id, pair->first_result);
      evaluator.fix(pair->second, pair->second_result);
      folded.insert(pair->second);
      continue;
    }
    const Tile result = sweep.fold(fold_of(member.op), x);
    evaluator.fix(id, is_float(member.dtype) ? result : ckw::cast(result, member.dtype));
  }

  std::vector<int> full;
  for (const int id : writing.piece.stores) {
    is_full(grouping, group, id) ? full.push_back(id) : evaluator.store(id, row);
  }
  if (full.empty()) return;
  sweep.walk([&](const Position& at) {
    Place& place = block(at);
    for (const int id : full) evaluator.store(id, place);
  });
}

}  // namespace

void write_sweep(const Writing& writing) {
  if (write_reorder(writing)) return;
  Space space(writing);
  ops::Sweep sweep(writing.w, writing.evaluator.arguments().extents(space.extents), space.reduced,
                   space.transposes);
  if (!space.reduced.empty()) {
    sweep.specialise([&] { write_rows(writing, space, sweep); });
    return;
  }
  Place& place = space.place(sweep.result(), true);
  for (const int id : writing.piece.stores) writing.evaluator.store(id, place);
}

}  // namespace ckw::graph
