// RNN, GRU and LSTM, unrolled over a fixed number of steps.
#include <algorithm>

#include "operators/common.h"

namespace ckw::onnx {
namespace {

using graph::call;

constexpr std::int64_t most_steps = 4096;

enum Input : std::uint8_t {
  sequence,
  weights,
  recurrence,
  biases,
  lengths,
  first_state,
  first_memory,
  peepholes
};

/// One direction's share of a node.
struct Cell {
  Dim size;
  Value recurrence;
  /// The one that goes with the recurrence.
  Value bias;
  std::vector<std::string_view> activations;
  std::optional<Value> peepholes{};
  bool linear_before_reset = false;

  /// Some of the gates that lie side by side along the last axis.
  Value gates(const Value& all, int first, int count = 1) const {
    return slice(all, -1, size * first, size * (first + count));
  }

  Value from_state(const Value& state, int first, int count) const {
    const Value rows = slice(recurrence, 0, size * first, size * (first + count));
    const Value product = call("matmul", {state, rows}, {{"transpose_b", true}});
    return product + gates(bias, first, count);
  }

  Value activated(int which, const Value& x) const { return call(activations[which], {x}); }
};

struct Kind {
  int gates;
  int states;
  std::vector<std::string> activations;
  /// From the input's share of the gates and the states, to the next states.
  Values (*step)(const Cell& cell, const Value& input, const Values& states);
};

Values rnn_step(const Cell& cell, const Value& input, const Values& states) {
  return {cell.activated(0, input + cell.from_state(states[0], 0, 1))};
}

Values gru_step(const Cell& cell, const Value& input, const Values& states) {
  const Value& hidden = states[0];
  const Value recalled = cell.from_state(hidden, 0, 2);
  const Value both = cell.activated(0, cell.gates(input, 0, 2) + recalled);
  const Value update = cell.gates(both, 0);
  const Value reset = cell.gates(both, 1);
  const Value kept = cell.linear_before_reset ? reset * cell.from_state(hidden, 2, 1)
                                              : cell.from_state(reset * hidden, 2, 1);
  const Value candidate = cell.activated(1, cell.gates(input, 2) + kept);
  return {candidate + update * (hidden - candidate)};
}

Values lstm_step(const Cell& cell, const Value& input, const Values& states) {
  const Value all = input + cell.from_state(states[0], 0, 4);
  const auto gate = [&](int which, const Value& memory) {
    const Value sum = cell.gates(all, which);
    return cell.activated(0, cell.peepholes ? sum + cell.gates(*cell.peepholes, which) * memory : sum);
  };
  const Value candidate = cell.activated(1, cell.gates(all, 3));
  const Value admitted = gate(0, states[1]) * candidate;
  const Value memory = gate(2, states[1]) * states[1] + admitted;
  const Value shown = cell.activated(2, memory);
  return {gate(1, memory) * shown, memory};
}

std::string_view activation_named(const std::string& name) {
  if (name == "Sigmoid") return "sigmoid";
  if (name == "Tanh") return "tanh";
  if (name != "Relu") unsupported("the activation {}", name);
  return "relu";
}

class Layer {
 public:
  Layer(Call& node, Kind kind) : node_(&node), kind_(std::move(kind)), batch_first_(node.flag("layout")) {
    for (const int input : {sequence, weights, recurrence}) require_rank(node.operand(input), 3, 3);
    x_ = swapped(node.value(sequence));
    size_ = node.operand(recurrence).shape()[2];
    steps_ = fixed(x_.dim(0), "a number of steps");
    if (steps_ < 1 || steps_ > most_steps) unsupported("{} steps", steps_);
    if (node.has("hidden_size") && size_ != node.integer("hidden_size"))
      invalid("'hidden_size' differs from R's");
  }

  /// All the hidden states, and then the last of each state.
  Results results() {
    const std::string_view direction = node_->choice("direction", {"forward", "reverse", "bidirectional"});
    const int count = direction == "bidirectional" ? 2 : 1;
    if (node_->operand(weights).shape()[0] != count) invalid("W must have {} directions", count);
    std::vector<Values> passes;
    passes.reserve(count);
    for (int side = 0; side < count; ++side)
      passes.push_back(pass(side, side == 1 || direction == "reverse"));
    Values results;
    for (int result = 0; result <= kind_.states; ++result) {
      const int axis = result == 0 ? 1 : 0;
      Values sides;
      for (const Values& one : passes) sides.push_back(with_unit_axis(one[result], axis));
      const Value all = concat(sides, axis);
      results.push_back(result > 0 ? swapped(all) : batch_first_ ? transpose(all, {2, 0, 1, 3}) : all);
    }
    return results;
  }

 private:
  Value swapped(const Value& x) const { return batch_first_ ? transpose(x, {1, 0, 2}) : x; }
  static Value row(const Value& x, std::int64_t index) {
    return without_unit_axis(slice(x, 0, index, index + 1), 0);
  }
  Value zeros(const Dims& shape) const { return broadcast(scalar_of(node_->graph(), 0, x_.dtype()), shape); }

  std::vector<std::string_view> activations(int side) const {
    const std::size_t count = kind_.activations.size();
    const bool given = node_->has("activations");
    const auto& names = given ? node_->get<std::vector<std::string>>("activations") : kind_.activations;
    const std::size_t first = given ? side * count : 0;
    if (names.size() < first + count) invalid("it needs {} activations for each direction", count);
    std::vector<std::string_view> result;
    for (const std::string& name : std::span(names).subspan(first, count))
      result.push_back(activation_named(name));
    return result;
  }

  Cell cell_of(int side, const Value& bias) const {
    Cell cell{size_, row(node_->value(recurrence), side), bias, activations(side)};
    if (kind_.step == lstm_step) {
      node_->expect("input_forget", 0);
      if (node_->has_input(peepholes)) cell.peepholes = row(node_->value(peepholes), side);
    }
    if (kind_.step == gru_step) cell.linear_before_reset = node_->flag("linear_before_reset");
    return cell;
  }

  Values pass(int side, bool backwards) const {
    const Dim width = size_ * kind_.gates;
    const Value both = node_->has_input(biases) ? row(node_->value(biases), side) : zeros({width * 2});
    const Value products = call("matmul", {x_, row(node_->value(weights), side)}, {{"transpose_b", true}});
    const Value inputs = products + slice(both, 0, 0, width);
    const Cell cell = cell_of(side, slice(both, 0, width, width * 2));
    Values states;
    for (int input = first_state; input < first_state + kind_.states; ++input) {
      states.push_back(node_->has_input(input) ? row(swapped(node_->value(input)), side)
                                               : zeros({x_.dim(1), size_}));
    }
    Values history(steps_);
    for (std::int64_t step = 0; step < steps_; ++step) {
      const std::int64_t time = backwards ? steps_ - 1 - step : step;
      Values next = kind_.step(cell, row(inputs, time), states);
      history[time] = next[0];
      if (node_->has_input(lengths)) {
        const Value active = along(node_->value(lengths), 0, 2) > time;
        history[time] = select(active, next[0], 0);
        for (int state = 0; state < kind_.states; ++state)
          next[state] = select(active, next[state], states[state]);
      }
      history[time] = with_unit_axis(history[time], 0);
      states = next;
    }
    states.insert(states.begin(), concat(history, 0));
    return states;
  }

  Call* node_;
  Kind kind_;
  bool batch_first_;
  /// [steps, batch, inputs]
  Value x_;
  Dim size_;
  std::int64_t steps_ = 0;
};

Operator layer(const Kind& kind) {
  return {[=](Call& node) { return Layer(node, kind).results(); }, 7};
}

}  // namespace

Table recurrent_operators() {
  return {
      {"GRU", layer({3, 1, {"Sigmoid", "Tanh"}, gru_step})},
      {"LSTM", layer({4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step})},
      {"RNN", layer({1, 1, {"Tanh"}, rnn_step})},
  };
}

}  // namespace ckw::onnx
