// Normalisation.
#include <algorithm>
#include <numeric>

#include "ckw/ops/rows.h"
#include "core/fail.h"
#include "ops/covering.h"
#include "ops/sweep.h"

namespace ckw::ops {
namespace {

Source with_residual(const Source& x, const NormOptions& options) {
  if (!options.residual) return x;
  return [x, residual = options.residual](const Position& at) { return (x(at) + residual(at)).named("sum"); };
}

Tile affine(const NormOptions& options, const Position& at, const Tile& values) {
  if (options.scale && options.bias) return fma(values, options.scale(at), options.bias(at));
  if (options.scale) return values * options.scale(at);
  return options.bias ? values + options.bias(at) : values;
}

void normalise(KernelWriter& w, std::string_view name, bool centres, const Domain& domain,
               const std::vector<int>& axes, const Source& x, const Sink& out, const NormOptions& options) {
  if (!(options.epsilon >= 0)) fail(domain.where, "{}: epsilon cannot be {}.", name, options.epsilon);
  Sweep sweep(w, domain, distinct_axes(domain, axes, name));
  const DType type = float_type(sweep.type_of(x), name, domain.where);
  const Tile count = cast(sweep.count(), type);
  const Sink result =
      sweep.writing([&](const Position& at, const Tile& values) { out(at, affine(options, at, values)); });
  sweep.specialise([&] {
    const Source values = sweep.kept(sweep.reading(with_residual(x, options)));
    Tile mean;
    Tile squares;
    const auto centred = [&](const Tile& block) { return centres ? block - mean : cast(block, type); };
    if (centres && !sweep.whole()) {
      const std::pair<Tile, Tile> moments = sweep.moments(values, type);
      mean = (moments.first / count).named("mean");
      squares = moments.second;
    } else {
      // The mean is taken out before squaring: the mean of squares less the squared mean would cancel.
      if (centres) mean = (sweep.fold(sum_fold, values) / count).named("mean");
      squares = sweep.fold(sum_fold, [&](const Position& at) {
        const Tile distance = centred(values(at));
        return distance * distance;
      });
    }
    const Tile scale = rsqrt(squares / count + options.epsilon).named("scale");
    sweep.walk([&](const Position& at) {
      const Tile block = values(at);
      if (options.sum) sweep.writing(options.sum)(at, block);
      result(at, centred(block) * scale);
    });
  });
}

std::vector<int> axes_after_channels(const Domain& domain, std::string_view name) {
  if (domain.rank() < 2)
    fail(domain.where, "{}: it takes [batch, channels, ...], not rank {}.", name, domain.rank());
  std::vector<int> axes(domain.rank() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return axes;
}

}  // namespace

void layer_norm(KernelWriter& w, const Domain& domain, const std::vector<int>& axes, const Source& x,
                const Sink& out, const NormOptions& options) {
  normalise(w, "layer_norm", true, domain, axes, x, out, options);
}

void rms_norm(KernelWriter& w, const Domain& domain, const std::vector<int>& axes, const Source& x,
              const Sink& out, const NormOptions& options) {
  normalise(w, "rms_norm", false, domain, axes, x, out, options);
}

void instance_norm(KernelWriter& w, const Domain& domain, const Source& x, const Sink& out,
                   const NormOptions& options) {
  normalise(w, "instance_norm", true, domain, axes_after_channels(domain, "instance_norm"), x, out, options);
}

void group_norm(KernelWriter& w, const Domain& domain, int groups, const Source& x, const Sink& out,
                const NormOptions& options) {
  std::vector<int> axes = axes_after_channels(domain, "group_norm");
  axes.push_back(1);
  if (groups < 1) fail(domain.where, "group_norm: there cannot be {} groups.", groups);
  const Tile channels = w.index(domain.dims[1]);
  w.require({channels % groups == 0, domain.where}, "group_norm's groups divide its channels");

  // Each group of channels is normalised as a tensor of its own.
  Domain one_group = domain;
  one_group.dims[1] = channels / groups;
  const Tile first = (w.grid_index(groups) * one_group.dims[1]).named("first_channel");
  const auto in_group = [&]<typename Callback>(const Callback& callback) -> Callback {
    if (!callback) return {};
    return [&, whole = covering(w, callback, domain.dims)](Position at, const auto&... values) {
      at[1] = first + at[1];
      return whole(at, values...);
    };
  };
  normalise(w, "group_norm", true, one_group, axes, in_group(x), in_group(out),
            {.epsilon = options.epsilon,
             .scale = in_group(options.scale),
             .bias = in_group(options.bias),
             .residual = in_group(options.residual),
             .sum = in_group(options.sum)});
}

Source batch_norm(const Source& x, Source mean, Source variance, const NormOptions& options) {
  return [x = with_residual(x, options), mean = std::move(mean), variance = std::move(variance),
          options](const Position& at) {
    const Tile values = x(at);
    if (options.sum) options.sum(at, values);
    return affine(options, at, (values - mean(at)) * rsqrt(variance(at) + options.epsilon));
  };
}

}  // namespace ckw::ops
