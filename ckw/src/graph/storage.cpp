#include "graph/storage.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/fail.h"

namespace ckw::graph {
namespace {

HostExpr::Op host_op(Dim::Form::Op op) {
  switch (op) {
    case Dim::Form::Op::add: return HostExpr::Op::add;
    case Dim::Form::Op::mul: return HostExpr::Op::mul;
    case Dim::Form::Op::div: return HostExpr::Op::div;
    case Dim::Form::Op::min: return HostExpr::Op::min;
    default: return HostExpr::Op::max;
  }
}

/// Hands out slots. A tensor takes the smallest free one that holds it, or else the largest, which then
/// grows.
class Slots {
 public:
  int take(const Dim& bytes) {
    const double size = typical(bytes);
    auto entry = free_.lower_bound(size);
    if (entry == free_.end() && !free_.empty()) --entry;
    const int slot = entry == free_.end() ? static_cast<int>(sizes.size()) : entry->second;
    if (entry == free_.end()) {
      sizes.emplace_back();
    } else {
      free_.erase(entry);
    }
    // Constants sort first, and only the greatest is kept.
    std::set<Dim>& own = sizes[slot];
    own.insert(bytes);
    if (own.size() > 1 && std::next(own.begin())->as_constant()) own.erase(own.begin());
    largest_[slot] = std::max(largest_[slot], size);
    return slot;
  }

  void give_back(int slot) { free_.emplace(largest_[slot], slot); }

  std::vector<std::set<Dim>> sizes;

 private:
  std::multimap<double, int> free_;
  std::map<int, double> largest_;
};

}  // namespace

Expressions::Expressions(const std::vector<std::string>& names, Where where) : where_(where) {
  for (const std::string& name : names) numbers_.emplace(name, static_cast<int>(numbers_.size()));
}

HostExpr Expressions::operator()(const Dim& dim) {
  if (dim.as_constant()) return HostExpr::constant(*dim.as_constant());
  if (const auto found = known_.find(dim); found != known_.end()) return found->second;
  const Dim::Form form = dim.form();
  if (form.op != Dim::Form::Op::name)
    return known_[dim] =
               HostExpr::binary(host_op(form.op), (*this)(form.operands[0]), (*this)(form.operands[1]));
  const auto number = numbers_.find(form.name);
  if (number == numbers_.end()) {
    const auto names = std::views::keys(numbers_);
    fail(where_, "no input has the dim '{}', so a run could not know its value.{}", form.name,
         suggestion(form.name, {names.begin(), names.end()}));
  }
  return HostExpr::leaf(HostExpr::Op::scalar, number->second);
}

PlanTensor Expressions::tensor(const Strided& strided) {
  PlanTensor result{.dtype = strided.dtype, .blocks = strided.blocks, .offset = (*this)(strided.offset)};
  for (const Dim& dim : strided.shape) result.dims.push_back((*this)(dim));
  for (const Dim& stride : strided.strides) result.strides.push_back((*this)(stride));
  return result;
}

Storage::Storage(const Net& net, const std::vector<Piece>& pieces, Expressions& expressions, Plan& plan)
    : net_(net), expressions_(expressions), plan_(plan), index_(net.size(), -1) {
  place_constants(pieces, plan);
  place_scratch(pieces, plan);
}

void Storage::place_constants(const std::vector<Piece>& pieces, Plan& plan) {
  for (const Piece& piece : pieces) {
    for (const std::vector<int>* values : {&piece.loads, &piece.stores}) {
      for (const int value : *values) {
        const int id = owner(value);
        if (!net_[id].constant) continue;
        if (index_[id] < 0) {
          index_[id] = static_cast<int>(plan.constants.size());
          plan.constants.push_back(
              {.name = name(id), .size = *dense_bytes(net_[id]).as_constant(), .kept = false});
          if (net_[id].kind == Kind::constant) plan.constants.back().bytes = net_[id].bytes;
        }
        if (!net_[piece.group->root].constant) plan.constants[index_[id]].kept = true;
      }
    }
  }
}

void Storage::place_scratch(const std::vector<Piece>& pieces, Plan& plan) {
  const auto is_scratch = [&](int id) {
    return !net_[id].constant && net_[id].kind != Kind::input && net_[id].output < 0;
  };
  std::vector<const Piece*> last_use(net_.size());
  for (const Piece& piece : pieces) {
    for (const int id : piece.loads) last_use[owner(id)] = &piece;
    for (const int id : piece.stores) last_use[owner(id)] = &piece;
  }
  Slots slots;
  for (const Piece& piece : pieces) {
    for (const int id : piece.stores) {
      if (is_scratch(id) && owner(id) == id) index_[id] = slots.take(dense_bytes(net_[id]));
    }
    for (const std::vector<int>* values : {&piece.loads, &piece.stores}) {
      for (const int value : *values) {
        const int id = owner(value);
        if (!is_scratch(id) || last_use[id] != &piece) continue;
        slots.give_back(index_[id]);
        last_use[id] = nullptr;
      }
    }
  }
  for (const std::set<Dim>& sizes : slots.sizes) {
    PlanSlot& slot = plan.slots.emplace_back();
    for (const Dim& size : sizes) slot.sizes.push_back(expressions_(size));
  }
}

std::string Storage::name(int id) const {
  if (net_[id].output >= 0) return plan_.outputs[net_[id].output].tensor.name;
  if (net_[id].kind == Kind::input) return plan_.inputs[net_[id].axes[0]].tensor.name;
  return net_[id].name.empty() ? fmt::format("t{}", id) : net_[id].name;
}

PlanTensor Storage::tensor(const Strided& strided) const {
  const int id = owner(strided.base);
  const Primitive& value = net_[id];
  PlanTensor result = expressions_.tensor(strided);
  result.name = name(strided.base);
  result.index = index_[id];
  if (value.constant) result.place = PlanTensor::Place::constant;
  if (value.kind == Kind::input || value.output >= 0) {
    result.place = value.output >= 0 ? PlanTensor::Place::output : PlanTensor::Place::input;
    result.index = value.output >= 0 ? value.output : value.axes[0];
  }
  return result;
}

}  // namespace ckw::graph
