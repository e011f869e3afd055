#include "graph/rewriter.h"

#include <algorithm>

#include "graph/definitions.h"

namespace ckw::graph {
namespace {

/// A longer chain of views is cut by a copy, which bounds the depth of every walk along one.
constexpr int most_alias_depth = 32;

std::size_t hash_of(const Primitive& primitive) {
  auto hash = static_cast<std::size_t>(primitive.kind);
  const auto mix = [&](const auto& part) {
    hash = hash * 1000003 + std::hash<std::decay_t<decltype(part)>>()(part);
  };
  mix(primitive.op);
  mix(primitive.output);
  for (const int input : primitive.inputs) mix(input);
  for (const int axis : primitive.axes) mix(axis);
  for (const Dim& dim : primitive.shape) mix(typical(dim));
  for (const Dim& dim : primitive.amounts) mix(typical(dim));
  for (const auto& [name, attribute] : primitive.attributes) {
    if (const auto* real = std::get_if<double>(&attribute.value)) mix(*real);
  }
  if (primitive.op.empty()) mix(primitive.function);
  primitive.is_literal() ? mix(primitive.number().to_bits(primitive.dtype))
                         : mix(primitive.bytes.data.data());
  return hash;
}

bool alike(const Primitive& a, const Primitive& b) {
  const auto fields = [](const Primitive& p) {
    return std::tie(p.kind, p.op, p.inputs, p.dtype, p.shape, p.axes, p.amounts, p.attributes, p.format,
                    p.pinned, p.output, p.each_run);
  };
  if (fields(a) != fields(b) || (a.op.empty() && a.function != b.function)) return false;
  return a.bytes.data.data() == b.bytes.data.data() ||
         (a.is_literal() && std::ranges::equal(a.bytes.data, b.bytes.data));
}

bool all_zero(const Dims& dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) { return dim == 0; });
}

}  // namespace

Net Rewriter::run(const Net& old, const Rule& rule) {
  std::vector<bool> live(old.size());
  for (const int output : old.outputs) live[output] = true;
  for (int id = old.size(); id-- > 0;) {
    for (const int input : old[id].inputs) live[input] = live[input] || live[id];
  }
  Rewriter to;
  to.net_.primitives.reserve(old.primitives.size());
  to.net_.requirements = old.requirements;
  to.renamed_.assign(old.size(), -1);
  for (int id = 0; id < old.size(); ++id) {
    if (!live[id]) continue;
    Primitive primitive = old[id];
    for (int& input : primitive.inputs) input = to.renamed_[input];
    to.origins_ = primitive.origins;
    const int now = to.renamed_[id] = rule(to, id, std::move(primitive));
    if (std::string& name = to.net_.primitives[now].name; name.empty()) name = old[id].name;
  }
  for (const int output : old.outputs) to.net_.outputs.push_back(to.renamed_[output]);
  return std::move(to.net_);
}

int Rewriter::add(Primitive primitive) {
  if (!primitive.pinned) {
    if (const std::optional<int> simpler = simplified(primitive)) return *simpler;
  }
  annotate(primitive);
  const std::size_t hash = hash_of(primitive);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    Primitive& twin = net_.primitives[entry->second];
    if (!alike(twin, primitive)) continue;
    twin.origins.insert(twin.origins.end(), primitive.origins.begin(), primitive.origins.end());
    return entry->second;
  }
  by_hash_.emplace(hash, net_.size());
  net_.primitives.push_back(std::move(primitive));
  return net_.size() - 1;
}

int Rewriter::view(int x, View view) {
  return add({.kind = view.kind,
              .inputs = {x},
              .dtype = net_[x].dtype,
              .shape = std::move(view.shape),
              .axes = std::move(view.axes),
              .amounts = std::move(view.amounts)});
}

int Rewriter::transpose(int x, const std::vector<int>& order) {
  return view(x, {.kind = Kind::transpose, .shape = permuted(net_[x].shape, order), .axes = order});
}

int Rewriter::map(std::string_view op, std::vector<int> inputs, const Primitive& like) {
  return add({.op = op,
              .inputs = std::move(inputs),
              .dtype = like.dtype,
              .shape = like.shape,
              .function = function_of(op),
              .origins = origins_});
}

Primitive copy_of(const Net& net, int x, Format format) {
  return {.op = "copy",
          .inputs = {x},
          .dtype = net[x].dtype,
          .shape = net[x].shape,
          .function = function_of("identity"),
          .name = net[x].name,
          .format = std::move(format),
          .pinned = true};
}

std::optional<int> Rewriter::simplified_view(Primitive& view) {
  if (const Primitive& inner = net_[view.inputs[0]]; inner.kind == view.kind && view.kind != Kind::slice) {
    if (view.kind == Kind::transpose) view.axes = permuted(inner.axes, view.axes);
    view.inputs = inner.inputs;
    if (inner.origins.size() == 1) view.origins.push_back(inner.origins[0]);
  }
  const Primitive& x = net_[view.inputs[0]];
  const bool moves =
      view.kind == Kind::transpose
          ? !std::ranges::is_sorted(view.axes)
          : !all_zero(view.amounts) || std::ranges::count(view.axes, 1) != std::ssize(view.axes);
  if (!moves && view.shape == x.shape) return view.inputs[0];
  if (!x.is_literal() || product(view.shape) != 1) return std::nullopt;
  return add({.kind = Kind::constant, .dtype = x.dtype, .shape = view.shape, .bytes = x.bytes});
}

std::optional<int> Rewriter::simplified_map(Primitive& map) {
  // The work is done before a broadcast, not after it.
  Dims shape(map.shape.size(), 1);
  for (int& input : map.inputs) {
    if (net_[input].kind == Kind::broadcast) input = net_[input].inputs[0];
    const Dims& own = net_[input].shape;
    for (std::size_t back = 1; back <= own.size(); ++back) {
      if (own[own.size() - back] != 1) shape[shape.size() - back] = map.shape[shape.size() - back];
    }
  }
  if (shape != map.shape) {
    std::swap(shape, map.shape);
    return view(add(std::move(map)), {.kind = Kind::broadcast, .shape = std::move(shape)});
  }

  const int x = map.inputs[0];
  if (net_[x].shape != map.shape || net_[x].dtype != map.dtype) return std::nullopt;
  if (map.op == "identity" || (map.op == "cast" && compute_type(map.dtype) == map.dtype)) return x;
  if (map.op != "pow" || !net_[map.inputs[1]].is_literal()) return std::nullopt;
  const double exponent = net_[map.inputs[1]].number().real();
  if (exponent != 2 && exponent != 3) return std::nullopt;
  const int square = this->map("mul", {x, x}, map);
  return exponent == 2 ? square : this->map("mul", {square, x}, map);
}

/// One known index makes a slice.
std::optional<int> Rewriter::simplified_gather(const Primitive& gather) {
  const Primitive& indices = net_[gather.inputs[1]];
  const int axis = gather.axes[0];
  View slice{.kind = Kind::slice, .shape = net_[gather.inputs[0]].shape};
  const std::optional<std::int64_t> size = slice.shape[axis].as_constant();
  if (!indices.is_literal() || !indices.number().fits(i64) || !size) return std::nullopt;
  const std::int64_t index = indices.number().integer();
  if (index < -*size || index >= *size) return std::nullopt;
  slice.shape[axis] = 1;
  slice.axes.assign(slice.shape.size(), 1);
  slice.amounts.resize(slice.shape.size());
  slice.amounts[axis] = index < 0 ? index + *size : index;
  return reshape(view(gather.inputs[0], std::move(slice)), gather.shape);
}

std::optional<int> Rewriter::simplified(Primitive& primitive) {
  if (is_strided_view(primitive.kind)) return simplified_view(primitive);
  if (primitive.kind == Kind::map) return simplified_map(primitive);
  if (primitive.kind == Kind::gather) return simplified_gather(primitive);
  if (primitive.kind != Kind::reduce && primitive.kind != Kind::pad) return std::nullopt;
  const Dims& before = net_[primitive.inputs[0]].shape;
  std::erase_if(primitive.axes, [&](int axis) { return before[axis] == 1; });
  return before == primitive.shape && all_zero(primitive.amounts) ? std::optional(primitive.inputs[0])
                                                                  : std::nullopt;
}

Strided Rewriter::natural(int id) const {
  return net_[id].alias_depth == 0 ? dense(net_, id)
                                   : *viewed(natural(net_[id].inputs[0]), view_of(net_[id]));
}

std::vector<int> Rewriter::order_for(const Primitive& primitive) const {
  std::vector<int> order = counting(primitive.rank());
  const Primitive* leader = nullptr;
  switch (primitive.kind) {
    case Kind::map:
      // It is likely to be the epilogue of the last anchor.
      for (const int input : primitive.inputs) {
        const Primitive& operand = net_[input];
        if (operand.shape == primitive.shape &&
            (leader == nullptr || operand.last_anchor > leader->last_anchor))
          leader = &operand;
      }
      break;
    case Kind::conv:
    case Kind::conv_transpose:
      if (primitive.attributes.contains("channels_last")) order = channels_last(primitive.rank()).order;
      break;
    case Kind::gather:
      if (net_[primitive.inputs[1]].rank() == 1) leader = &net_[primitive.inputs[0]];
      break;
    case Kind::pad:
    case Kind::reduce:
    case Kind::concat:
    case Kind::top_k:
    case Kind::cumsum:
    case Kind::scatter:
    case Kind::pool: leader = &net_[primitive.inputs[0]]; break;
    default: break;
  }
  return leader == nullptr ? order : leader->format.order;
}

void Rewriter::annotate(Primitive& primitive) const {
  primitive.constant = primitive.kind != Kind::input && !primitive.each_run &&
                       constant_dims(primitive.shape) && constant_dims(primitive.amounts);
  primitive.last_anchor = is_anchor(primitive.kind) ? net_.size() : -1;
  for (const int input : primitive.inputs) {
    primitive.constant = primitive.constant && net_[input].constant;
    primitive.last_anchor = std::max(primitive.last_anchor, net_[input].last_anchor);
  }
  primitive.alias_depth = 0;
  if (primitive.pinned || primitive.kind == Kind::input) return;
  primitive.format = {.order = order_for(primitive)};
  if (!is_strided_view(primitive.kind) || net_[primitive.inputs[0]].alias_depth == most_alias_depth) return;
  if (const std::optional<Strided> strided = viewed(natural(primitive.inputs[0]), view_of(primitive))) {
    primitive.alias_depth = net_[primitive.inputs[0]].alias_depth + 1;
    primitive.format.order = order_of(*strided);
  }
}

Net fix_dims(const Net& net, const DimValues& values, Where where) {
  Net checked;
  for (const auto& [left, kind, right, claim] : net.requirements)
    checked.require({left.substitute(values), kind, right.substitute(values), claim}, where);
  Net fixed = Rewriter::run(net, [&](Rewriter& to, int, Primitive primitive) {
    for (Dim& dim : primitive.shape) dim = dim.substitute(values);
    for (Dim& dim : primitive.amounts) dim = dim.substitute(values);
    return to.add(std::move(primitive));
  });
  fixed.requirements = std::move(checked.requirements);
  return fixed;
}

}  // namespace ckw::graph
