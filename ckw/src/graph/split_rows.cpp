// One group reduces each row, so a few long rows would leave most of a GPU idle. Such a reduction becomes
// two: of parts of each row, and then of the parts' results.
#include <algorithm>

#include "core/rounding.h"
#include "graph/rewriter.h"

namespace ckw::graph {
namespace {

/// The elements of one group from which more launches cost less than they save.
constexpr std::int64_t long_work = 1 << 18;
constexpr std::int64_t least_work = 1 << 14;
constexpr std::int64_t groups_for_each_unit = 8;
/// A group takes this many neighbouring results if it reduces across them.
constexpr std::int64_t columns = 32;
/// Parts that are a multiple of this keep the alignment of their row.
constexpr std::int64_t aligned_elements = 16;

/// The most equal parts, up to `most`, that a length can be cut into.
std::int64_t count_parts(std::int64_t length, std::int64_t most) {
  const std::int64_t units = length % aligned_elements == 0 ? length / aligned_elements : length;
  std::int64_t parts = std::max<std::int64_t>(std::min(most, length / 2), 1);
  while (units % parts != 0) --parts;
  return parts;
}

/// How many times as many groups the reduction should have.
std::int64_t wanted_parts(const Primitive& reduce, const Primitive& x, const Target& target) {
  const std::int64_t elements = product(x.shape).as_constant().value_or(0);
  if (elements < long_work) return 1;
  const int innermost = *std::ranges::find_if(x.format.order.rbegin(), x.format.order.rend(),
                                              [&](int axis) { return x.shape[axis] != 1; });
  const std::int64_t across = *reduce.shape[innermost].as_constant();
  const std::int64_t groups = *product(reduce.shape).as_constant() / across * divide_up(across, columns);
  if (2 * groups > target.compute_units || elements / groups < long_work) return 1;
  return std::min(elements / least_work, groups_for_each_unit * target.compute_units) / groups;
}

int split(Rewriter& to, Primitive reduce, const Target& target) {
  Dims shape = to[reduce.inputs[0]].shape;
  const std::int64_t wanted = wanted_parts(reduce, to[reduce.inputs[0]], target);
  const auto parts_along = [&](int axis) { return count_parts(*shape[axis].as_constant(), wanted); };
  if (wanted < 2) return to.add(std::move(reduce));
  const int cut = std::ranges::max(reduce.axes, {}, parts_along);
  const std::int64_t parts = parts_along(cut);
  if (parts < 2) return to.add(std::move(reduce));

  shape[cut] = shape[cut] / parts;
  shape.insert(shape.begin() + cut, parts);
  Primitive partial = reduce;
  partial.name.clear();
  partial.inputs = {to.reshape(reduce.inputs[0], shape)};
  for (int& axis : partial.axes) axis += axis >= cut ? 1 : 0;
  partial.shape.insert(partial.shape.begin() + cut, parts);
  Dims results = reduce.shape;
  results[cut] = parts;
  reduce.inputs = {to.reshape(to.add(std::move(partial)), std::move(results))};
  reduce.axes = {cut};
  return to.add(std::move(reduce));
}

}  // namespace

Net split_rows(const Net& net, const Target& target) {
  return Rewriter::run(net, [&](Rewriter& to, int, Primitive primitive) {
    const bool splits = primitive.kind == Kind::reduce && constant_dims(to[primitive.inputs[0]].shape);
    return splits ? split(to, std::move(primitive), target) : to.add(std::move(primitive));
  });
}

}  // namespace ckw::graph
