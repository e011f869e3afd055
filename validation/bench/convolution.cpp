// The layers of ResNet-50 (v1 and v1.5), MobileNet-v2 and a few other networks on one image, checked against
// oneDNN's results. Each library has its weights packed beforehand, and its preferred layout: ckw's is
// channels last.
#include <clblast.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "bench/common.h"
#include "bench/groups.h"
#include "ckw/ckw.h"
#include "peers/onednn_layers.h"

namespace ckw::bench {
namespace {

using peers::ConvLayer;
using Values = std::array<std::vector<float>, 3>;
/// A pass is named by the operand that it computes.
constexpr int backward_data = 0;
constexpr int backward_weights = 1;
constexpr int forward = 2;

/// An engine queues its layers and waits once, so each run is this many.
constexpr int queued_runs = 8;

std::vector<ConvLayer> layers() {
  // Channels, filters, size, window, stride.
  const std::vector<std::array<int, 5>> dense{// ResNet-50.
                                              {3, 64, 224, 7, 2},
                                              {64, 256, 56, 1, 1},
                                              {64, 64, 56, 1, 1},
                                              {64, 64, 56, 3, 1},
                                              {256, 64, 56, 1, 1},
                                              {256, 512, 56, 1, 2},
                                              {256, 128, 56, 1, 2},
                                              {128, 128, 28, 3, 1},
                                              {128, 512, 28, 1, 1},
                                              {512, 128, 28, 1, 1},
                                              {512, 1024, 28, 1, 2},
                                              {512, 256, 28, 1, 2},
                                              {256, 256, 14, 3, 1},
                                              {256, 1024, 14, 1, 1},
                                              {1024, 256, 14, 1, 1},
                                              {1024, 2048, 14, 1, 2},
                                              {1024, 512, 14, 1, 2},
                                              {512, 512, 7, 3, 1},
                                              {512, 2048, 7, 1, 1},
                                              {2048, 512, 7, 1, 1},
                                              {256, 128, 56, 1, 1},
                                              {512, 256, 28, 1, 1},
                                              {1024, 512, 14, 1, 1},
                                              {128, 128, 56, 3, 2},
                                              {256, 256, 28, 3, 2},
                                              {512, 512, 14, 3, 2},
                                              // MobileNet-v2.
                                              {3, 32, 224, 3, 2},
                                              {32, 16, 112, 1, 1},
                                              {16, 96, 112, 1, 1},
                                              {96, 24, 56, 1, 1},
                                              {24, 144, 56, 1, 1},
                                              {144, 24, 56, 1, 1},
                                              {144, 32, 28, 1, 1},
                                              {32, 192, 28, 1, 1},
                                              {192, 32, 28, 1, 1},
                                              {192, 64, 14, 1, 1},
                                              {64, 384, 14, 1, 1},
                                              {384, 64, 14, 1, 1},
                                              {384, 96, 14, 1, 1},
                                              {96, 576, 14, 1, 1},
                                              {576, 96, 14, 1, 1},
                                              {576, 160, 7, 1, 1},
                                              {160, 960, 7, 1, 1},
                                              {960, 160, 7, 1, 1},
                                              {960, 320, 7, 1, 1},
                                              {320, 1280, 7, 1, 1}};
  // Channels, size, stride.
  const std::vector<std::array<int, 3>> depthwise{{32, 112, 1}, {96, 112, 2}, {144, 56, 1}, {144, 56, 2},
                                                  {192, 28, 1}, {192, 28, 2}, {384, 14, 1}, {576, 14, 1},
                                                  {576, 14, 2}, {960, 7, 1}};
  std::vector<ConvLayer> all;
  all.reserve(dense.size() + depthwise.size());
  for (const auto& [channels, filters, size, window, stride] : dense)
    all.push_back({1, channels, filters, size, window, stride});
  for (const auto& [channels, size, stride] : depthwise)
    all.push_back({channels, channels, channels, size, 3, stride});
  return all;
}

/// Kinds of layer that those two networks lack, with sizes from others.
std::vector<ConvLayer> other_layers() {
  return {// Wide depthwise windows: EfficientNet-B0 and ConvNeXt-T.
          {144, 144, 144, 56, 5, 2},
          {240, 240, 240, 28, 5, 1},
          {672, 672, 672, 14, 5, 1},
          {96, 96, 96, 56, 7, 1},
          {384, 384, 384, 14, 7, 1},
          {768, 768, 768, 7, 7, 1},
          // Groups: ResNeXt-50 and RegNetY.
          {32, 128, 128, 56, 3, 1},
          {32, 256, 256, 28, 3, 1},
          {32, 512, 512, 14, 3, 1},
          {4, 64, 64, 112, 3, 2},
          // Odd numbers of filters: ShuffleNet-v2, and the heads of detection and segmentation networks.
          {1, 58, 58, 28, 1, 1},
          {1, 116, 116, 14, 1, 1},
          {1, 256, 255, 52, 1, 1},
          {1, 256, 21, 65, 1, 1}};
}

ops::ConvOptions options_of(const ConvLayer& layer) {
  const std::vector<int> padding(2, layer.window / 2);
  return {.window = {.strides = {layer.stride, layer.stride}, .pad_before = padding, .pad_after = padding},
          .groups = layer.groups};
}

TensorSpec spec_of(const TensorView& view) { return TensorSpec::exactly(view.desc); }

TensorView transformed_for_winograd(const Device& device, const TensorView& weights, int size) {
  TensorView result = device.tensor(ops::packed_weights(
      device.target(), {f32, {weights.desc.dims()[0], weights.desc.dims()[1], size, size}}, 0));
  KernelWriter w("transform", device.target());
  const Tensor plain = w.input("weights", spec_of(weights));
  ops::winograd_weights(w, plain, w.output("transformed", spec_of(result)));
  device.build(w.finish()).launch({weights, result});
  return result;
}

Contender ckw_contender(const Device& device, const ConvLayer& layer, int pass, const Values& operands,
                        const Reference& expected, double tolerance) {
  std::vector<TensorView> views;
  for (int i = 0; i < 3; ++i) {
    const std::vector<std::int64_t> dims = layer.dims()[i];
    const int columns = pass == backward_data && layer.groups == 1 ? 1 : 0;
    views.push_back(device.tensor(i == 1 ? ops::packed_weights(device.target(), {f32, dims}, columns)
                                         : Layout("nhwc").desc(f32, dims)));
    views.back().upload(operands[i]);
  }
  const ops::ConvOptions options = options_of(layer);
  const bool winograd = pass == forward &&
                        ops::prefers_winograd(device.target(), spec_of(views[0]), spec_of(views[1]), options);
  if (winograd) views[1] = transformed_for_winograd(device, views[1], ops::winograd_size(spec_of(views[0])));

  // The result is the last parameter.
  std::ranges::rotate(views, views.begin() + ((pass + 1) % 3));
  KernelWriter w("convolution", device.target());
  const Tensor a = w.input("a", spec_of(views[0])), b = w.input("b", spec_of(views[1])),
               result = w.output("result", spec_of(views[2]));
  if (pass == forward) (winograd ? ops::winograd_convolution : ops::convolution)(w, a, b, result, options);
  if (pass == backward_data) ops::convolution_backward_data(w, result, a, b, options);
  if (pass == backward_weights) ops::convolution_backward_weights(w, b, result, a, options);
  return kernel_contender("ckw", device, w.finish(), views, expected, tolerance, queued_runs);
}

Contender clblast_convgemm(const Device& device, const ConvLayer& layer, const Values& operands,
                           const Reference& expected, double tolerance) {
  const TensorView x = device.tensor(f32, layer.dims()[0], operands[0]),
                   weights = device.tensor(f32, layer.dims()[1], operands[1]);
  const TensorView y = blank(device, layer.dims()[2]);
  const auto run = [=] {
    cl_command_queue queue = opencl::queue_of(device);
    const std::size_t window = layer.window, stride = layer.stride;
    check_status(
        static_cast<int>(clblast::Convgemm<float>(
            clblast::KernelMode::kCrossCorrelation, layer.channels, layer.size, layer.size, window, window,
            window / 2, window / 2, stride, stride, 1, 1, layer.filters, 1, opencl::memory_of(x.buffer), 0,
            opencl::memory_of(weights.buffer), 0, opencl::memory_of(y.buffer), 0, &queue)),
        "Convgemm");
    device.finish();
  };
  return {"CLBlast", run, [=] { check_close(y.download<float>(), expected, tolerance); }};
}

Contest convolution_contest(const Device& device, const ConvLayer& layer, int pass, bool with_clblast) {
  Values operands;
  for (int i = 0; i < 3; ++i) operands[i] = random_floats(TensorDesc(f32, layer.dims()[i]).elements(), i + 1);
  const peers::OneDnnJob peer = peers::onednn_convolution(layer, pass, operands);
  peer.run();
  const Reference expected = [values = std::make_shared<std::vector<float>>(peer.result())](std::int64_t i) {
    return (*values)[i];
  };
  const double products =
      static_cast<double>(operands[1].size() * operands[2].size()) / static_cast<double>(layer.filters);
  const double tolerance = 1e-6 + (2e-7 * products / static_cast<double>(operands[pass].size()));
  Contest contest{{ckw_contender(device, layer, pass, operands, expected, tolerance),
                   repeated(onednn_contender(peer, expected, 0), queued_runs)},
                  2 * products * queued_runs};
  for (const std::vector<float>& operand : operands)
    contest.bytes += static_cast<double>(queued_runs * sizeof(float) * operand.size());
  if (with_clblast)
    contest.contenders.push_back(
        repeated(clblast_convgemm(device, layer, operands, expected, tolerance), queued_runs));
  return contest;
}

Group group_of(std::string name, int pass, const std::vector<ConvLayer>& all) {
  Group group{std::move(name), Unit::gflops, {}};
  for (const ConvLayer& layer : all) {
    // CLBlast is so slow that it gets only the first layers and the last.
    const bool with_clblast =
        pass == forward && layer.groups == 1 && (layer.size == 7 || layer.channels == 3);
    group.cases.push_back({name_of(layer), [=](const Device& device) {
                             return convolution_contest(device, layer, pass, with_clblast);
                           }});
  }
  return group;
}

}  // namespace

Contest forward_contest(const Device& device, const ConvLayer& layer) {
  return convolution_contest(device, layer, forward, false);
}

std::string name_of(const ConvLayer& layer) {
  std::string kind;
  if (layer.groups > 1) kind = layer.groups == layer.channels ? "dw " : fmt::format("g{} ", layer.groups);
  return fmt::format("{}{}>{} at {} k{} s{}", kind, layer.channels, layer.filters, layer.size, layer.window,
                     layer.stride);
}

std::vector<Group> convolution_groups() {
  return {group_of("conv_forward", forward, layers()), group_of("conv_other", forward, other_layers()),
          group_of("conv_backward_data", backward_data, layers()),
          group_of("conv_backward_weights", backward_weights, layers())};
}

}  // namespace ckw::bench
