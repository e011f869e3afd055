// Kernels around one operator, whose sources are prologues and whose sink is the epilogue.
#include <algorithm>
#include <limits>

#include "ckw/ops.h"
#include "graph/definitions.h"
#include "graph/kernels.h"
#include "ops/sliding.h"

namespace ckw::graph {
namespace {

class Anchored : Settings {
 public:
  Anchored(const Writing& writing, const Primitive& anchor)
      : Settings(anchor.attributes),
        writing_(writing),
        w_(writing.w),
        evaluator_(writing.evaluator),
        net_(writing.grouping.net),
        anchor_(anchor) {}

  void matmul() {
    const ops::Input a = input(0);
    ops::batched_matmul(w_, a, input(1), evaluator_.sink(), {.dot = writing_.dot, .choose = writing_.choose});
  }

  void convolution() {
    const ops::ConvOptions options{.window = window_options(*this),
                                   .groups = integer("groups"),
                                   .dot = writing_.dot,
                                   .choose = writing_.choose};
    ops::Input x = input(0, false);
    const ops::Input weights = input(1, false);
    const std::vector<int> order =
        (anchor_.attributes.contains("channels_last") ? channels_last : row_major)(anchor_.rank()).order;
    // A single channel is last in any layout.
    if (net_[anchor_.inputs[0]].shape[1] == 1) x.domain.order = order;
    const ops::Output y = output(order);
    if (anchor_.kind == Kind::conv_transpose) {
      ops::convolution_backward_data(w_, y, weights, x, options);
    } else {
      (anchor_.attributes.contains("winograd") ? ops::winograd_convolution : ops::convolution)(w_, x, weights,
                                                                                               y, options);
    }
  }

  void winograd_weights() {
    const ops::Input weights = input(0);
    ops::winograd_weights(w_, weights,
                          evaluator_.arguments().tensor(dense(net_, id()), Parameter::Kind::output));
  }

  void pool() {
    ops::Pooling kind = anchor_.op == "max_pool" ? ops::Pooling::max : ops::Pooling::l2;
    if (anchor_.op == "average_pool")
      kind = flag("count_padding") ? ops::Pooling::average_with_padding : ops::Pooling::average;
    const ops::Input x = input(0, false);
    ops::pool(w_, kind, x, output(x.domain.order), integers("size"), window_options(*this));
  }

  void attention() {
    const std::array factors{input(0), input(1), input(2)};
    const Operands& q = factors[0].domain.dims;
    const Operands& k = factors[1].domain.dims;
    const Dims& shape = anchor_.shape;
    const auto head_size = [&](int factor) {
      return static_cast<int>(std::min(typical(net_[anchor_.inputs[factor]].shape[3]), 1e9));
    };
    ops::AttentionOptions options{.scale = real("scale"), .dot = writing_.dot, .choose = writing_.choose};
    if (text("causal") != "no")
      options.causal = text("causal") == "to_last" ? ops::Causal::to_last : ops::Causal::from_first;
    if (flag("empty_is_nan")) options.without_keys = std::numeric_limits<double>::quiet_NaN();
    if (anchor_.function) {
      options.adjust = [&](const Position& at, const Tile& scores) {
        Place place = evaluator_.place({shape[0], shape[1], shape[2], net_[anchor_.inputs[1]].shape[2]}, at);
        Tiles operands{scores};
        for (const int extra : std::span(anchor_.inputs).subspan(3))
          operands.push_back(evaluator_.operand(extra, place));
        return anchor_.function->apply(operands);
      };
    }
    ops::attention(w_, {q[0], q[1], k[1], q[2], k[2], head_size(0), head_size(2)},
                   ops::source_of(w_, factors[0]), ops::source_of(w_, factors[1]),
                   ops::source_of(w_, factors[2]), evaluator_.sink(), options);
  }

  void concat() {
    const int axis = anchor_.axes[0];
    std::vector<ops::Part<ops::Source>> parts;
    for (int part = 0; part < std::ssize(anchor_.inputs); ++part) {
      const ops::Input x = input(part);
      parts.push_back({x.domain.dims[axis], ops::source_of(w_, x)});
    }
    ops::concat(w_, output(anchor_.format.order).domain, axis, parts, evaluator_.sink());
  }

  void top_k() {
    const ops::Input x = input(0);
    const int axis = anchor_.axes[0];
    ops::top_k(w_, x.domain, evaluator_.arguments().number(anchor_.shape[axis]), ops::source_of(w_, x), {},
               evaluator_.sink(), {.axis = axis, .largest = flag("largest")});
  }

  void cumsum() {
    const ops::Input x = input(0);
    ops::cumsum(w_, x.domain, ops::source_of(w_, x), evaluator_.sink(),
                {.axis = anchor_.axes[0], .exclusive = flag("exclusive"), .reverse = flag("reverse")});
  }

  void scatter() {
    const Tensor y = evaluator_.arguments().tensor(dense(net_, anchor_.inputs[0]), Parameter::Kind::inout);
    ops::for_each_block(w_, evaluator_.arguments().extents(anchor_.amounts), [&](const Position& at) {
      Place place = evaluator_.place(anchor_.amounts, at);
      // So each position makes an update of its own, even where all the operands are broadcast.
      Tile valid = w_.constant(boolean, true);
      for (const Tile& coordinate : place.coordinates) valid = valid && coordinate >= 0;
      Operands position;
      for (const int indices : std::span(anchor_.inputs).subspan(2)) {
        const Evaluator::Index index =
            evaluator_.index(evaluator_.operand(indices, place), anchor_.shape[position.size()]);
        position.emplace_back(index.position);
        valid = valid && index.valid;
      }
      for (Operand& entry : position) entry = select(valid, entry, -1);
      const Tile updates = evaluator_.operand(anchor_.inputs[1], place);
      const std::string& combine = text("combine");
      if (combine == "none") {
        w_.scatter(y, position, updates, {.border = Border::constant});
      } else {
        const Atomic kind = combine == "add" ? Atomic::add : combine == "min" ? Atomic::min : Atomic::max;
        w_.atomic(kind, y, position, updates, {.border = Border::constant});
      }
    });
  }

 private:
  [[nodiscard]] int id() const { return writing_.piece.group->root; }
  [[nodiscard]] ops::Input input(int number, bool inside = true) {
    return evaluator_.input(anchor_.inputs[number], inside);
  }

  [[nodiscard]] ops::Output output(std::vector<int> order) {
    ops::Output y(evaluator_.arguments().extents(anchor_.shape), evaluator_.sink(false));
    y.inside = evaluator_.sink();
    y.domain.order = std::move(order);
    return y;
  }

  const Writing& writing_;
  KernelWriter& w_;
  Evaluator& evaluator_;
  const Net& net_;
  const Primitive& anchor_;
};

}  // namespace

void write_anchored(const Writing& writing) {
  const Primitive& anchor = writing.grouping.net[writing.piece.group->root];
  Anchored write(writing, anchor);
  switch (anchor.kind) {
    case Kind::matmul: write.matmul(); break;
    case Kind::winograd_weights: write.winograd_weights(); break;
    case Kind::pool: write.pool(); break;
    case Kind::attention: write.attention(); break;
    case Kind::concat: write.concat(); break;
    case Kind::top_k: write.top_k(); break;
    case Kind::cumsum: write.cumsum(); break;
    case Kind::scatter: write.scatter(); break;
    default: write.convolution();
  }
}

}  // namespace ckw::graph
