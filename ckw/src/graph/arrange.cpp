// Layouts across the graph: channels last through chains of convolutions, packed weights, and the outputs'
// own.
#include <algorithm>

#include "ckw/ops/convolution.h"
#include "graph/definitions.h"
#include "graph/rewriter.h"

namespace ckw::graph {
namespace {

/// The columns of a packed panel, at most. Fewer would be mostly padding.
constexpr int panel = 16;

bool is_convolution(Kind kind) { return kind == Kind::conv || kind == Kind::conv_transpose; }

/// For each value, whether a convolution reads it, or something of the same rank that is made from it.
std::vector<bool> reaches_convolution(const Net& net) {
  std::vector<bool> reaches(net.size());
  for (int id = net.size(); id-- > 0;) {
    if (is_convolution(net[id].kind)) reaches[net[id].inputs[0]] = true;
    for (const int input : net[id].inputs)
      reaches[input] =
          reaches[input] || (reaches[id] && !net[id].pinned && net[input].rank() == net[id].rank());
  }
  return reaches;
}

/// For each value, whether its transpose is a product's second factor.
std::vector<bool> transposed_factors(const Net& net) {
  std::vector<bool> found(net.size());
  for (const Primitive& product : net.primitives) {
    if (product.kind != Kind::matmul) continue;
    const Primitive& factor = net[product.inputs[1]];
    if (factor.kind == Kind::transpose && factor.rank() == 2) found[factor.inputs[0]] = true;
  }
  return found;
}

TensorSpec spec_of(const Primitive& value) {
  TensorSpec spec{.dtype = value.dtype};
  for (const Dim& dim : value.shape)
    spec.dims.push_back(dim.as_constant() ? Extent(*dim.as_constant()) : Extent());
  return spec;
}

class Arranger {
 public:
  Arranger(Rewriter& to, const Target& target) : to_(to), target_(target) {}

  /// Matrices that share their weights are one tall matrix.
  int add_matmul(Primitive matmul) {
    const Dims a = to_[matmul.inputs[0]].shape;
    const Dims b = to_[matmul.inputs[1]].shape;
    if (b.size() != 2) return to_.add(std::move(matmul));
    matmul.inputs[1] = packed_factor(matmul.inputs[1]);
    if (a.size() <= 2) return to_.add(std::move(matmul));
    const Dims shape = matmul.shape;
    const Dim rows = product({a.begin(), a.end() - 1});
    const int tall = to_.reshape(matmul.inputs[0], {rows, a.back()});
    return to_.reshape(to_.add({.kind = Kind::matmul,
                                .inputs = {tall, matmul.inputs[1]},
                                .dtype = matmul.dtype,
                                .shape = {rows, b[1]},
                                .origins = matmul.origins}),
                       shape);
  }

  int add_convolution(Primitive conv, bool leads_to_another) {
    const Primitive x = to_[conv.inputs[0]];
    const bool forward = conv.kind == Kind::conv;
    const bool given_last = x.format.order.back() == 1 && x.format.blocks.empty();
    if (!given_last && !leads_to_another) return to_.add(std::move(conv));
    conv.attributes.emplace("channels_last", true);
    const int groups = Settings(conv.attributes).integer("groups");
    // A first layer reads its few channels as fast from planes.
    const bool is_first =
        forward && x.rank() == 4 && groups == 1 && x.shape[1].as_constant().value_or(panel) < panel;
    if (!given_last && !is_first) conv.inputs[0] = to_.add(to_.copy(conv.inputs[0], channels_last(x.rank())));
    const Primitive weights = to_[conv.inputs[1]];
    if (!weights.constant) return to_.add(std::move(conv));
    const std::int64_t columns = *(forward ? weights.shape[0] / groups : weights.shape[1]).as_constant();
    const bool depthwise = groups > 1 && weights.shape[1] == 1;
    if (forward && use_winograd(conv, x, weights)) return to_.add(std::move(conv));
    if (groups == 1 || depthwise || columns % panel == 0)
      conv.inputs[1] = packed(conv.inputs[1], forward || depthwise ? 0 : 1);
    return to_.add(std::move(conv));
  }

  /// A language model's embeddings are also its last weights. They are its largest tensor, so both read the
  /// packed copy.
  int add_tied_gather(Primitive gather) {
    gather.inputs[0] = to_.transpose(packed_factor(to_.transpose(gather.inputs[0], {1, 0})), {1, 0});
    return to_.add(std::move(gather));
  }

  /// It writes a copy of its own.
  int add_scatter(Primitive scatter, int old) {
    Primitive copy = to_.copy(scatter.inputs[0], {.order = to_[scatter.inputs[0]].format.order});
    copy.attributes.emplace("for", old);
    copy.origins = scatter.origins;
    copy.each_run = !scatter.constant;
    scatter.inputs[0] = to_.add(std::move(copy));
    return to_.add(std::move(scatter));
  }

 private:
  [[nodiscard]] Format packed_format(const Primitive& weights, int axis) const {
    return format_of(
        ops::packed_weights(target_, TensorDesc(weights.dtype, *constant_dims(weights.shape)), axis));
  }

  int packed(int weights, int axis) {
    const Primitive& plain = to_[weights];
    if (!plain.constant || plain.is_literal() || bit_size(plain.dtype) < 8) return weights;
    return to_.add(to_.copy(weights, packed_format(plain, axis)));
  }

  int packed_factor(int b) { return to_[b].shape[1].as_constant() >= panel ? packed(b, 1) : b; }

  bool use_winograd(Primitive& conv, const Primitive& x, const Primitive& weights) {
    const Settings settings(conv.attributes);
    TensorSpec image = spec_of(x);
    image.strides.resize(image.dims.size());
    image.strides[1] = size_of(x.dtype);
    if (!ops::prefers_winograd(target_, image, spec_of(weights),
                               {.window = window_options(settings), .groups = settings.integer("groups")})) {
      return false;
    }
    const int size = ops::winograd_size(image);
    Primitive transform{.kind = Kind::winograd_weights,
                        .inputs = {conv.inputs[1]},
                        .dtype = weights.dtype,
                        .shape = {weights.shape[0], weights.shape[1], size, size},
                        .name = weights.name,
                        .pinned = true};
    transform.format = packed_format(transform, 0);
    conv.inputs[1] = to_.add(std::move(transform));
    conv.attributes.emplace("winograd", true);
    return true;
  }

  Rewriter& to_;
  const Target& target_;
};

void make_output(Primitive& primitive, int number, const Format& format) {
  primitive.output = number;
  primitive.format = format;
  primitive.pinned = true;
  primitive.each_run = true;
}

}  // namespace

Net arrange(const Net& net, const Target& target, const std::vector<Format>& output_formats) {
  const std::vector<bool> reaches = reaches_convolution(net);
  const std::vector<bool> factors = transposed_factors(net);
  std::vector<int> output_of(net.size(), -1);
  for (int number = 0; number < std::ssize(net.outputs); ++number) output_of[net.outputs[number]] = number;

  Net arranged = Rewriter::run(net, [&](Rewriter& to, int old, Primitive primitive) {
    const Kind kind = primitive.kind;
    const int number = output_of[old];
    const bool computed =
        kind >= Kind::map && !is_strided_view(kind) && kind != Kind::scatter && !primitive.constant;
    if (number >= 0 && computed && (!primitive.pinned || primitive.format == output_formats[number]))
      make_output(primitive, number, output_formats[number]);
    Arranger arranger(to, target);
    if (kind == Kind::matmul) return arranger.add_matmul(std::move(primitive));
    if (kind == Kind::gather && factors[net[old].inputs[0]])
      return arranger.add_tied_gather(std::move(primitive));
    if (kind == Kind::scatter) return arranger.add_scatter(std::move(primitive), old);
    return is_convolution(kind) ? arranger.add_convolution(std::move(primitive), reaches[old])
                                : to.add(std::move(primitive));
  });

  // Any other output is a copy, which fuses with what makes it.
  for (int number = 0; number < std::ssize(net.outputs); ++number) {
    int& output = arranged.outputs[number];
    if (arranged[output].output == number) continue;
    Primitive copy = copy_of(arranged, output, {});
    make_output(copy, number, output_formats[number]);
    output = arranged.size();
    arranged.primitives.push_back(std::move(copy));
  }
  return Rewriter::run(arranged,
                       [](Rewriter& to, int, Primitive primitive) { return to.add(std::move(primitive)); });
}

}  // namespace ckw::graph
