// Fragments: narrow elements packed into the 32-bit registers that matrix instructions and shuffles take.
#include <algorithm>

#include "lower/arithmetic.h"
#include "lower/gpu/gpu.h"

namespace ckw::lower {
namespace {

constexpr int word_bytes = 4;

/// Visits each pair of a stage's elements with its word's index, whether the pair exists or not.
void for_each_word(Lowering& l, Id stage, const std::function<void(const Point&, Expr)>& visit) {
  const TileLayout& layout = l.plan[stage].layout;
  const int steps = layout[1].registers() / 4;
  for_each(l, {.type = l.program[stage].type, .layout = layout, .lane_axis = 1, .lanes = 2, .guarded = false},
           [&](const Point& position) {
             const Expr row = position.registers[0];
             const Expr pair = l.b.extract(position.registers[1], 0) / 2;
             visit(position, row / 2 * (4 * steps) + pair * 2 + row % 2);
           });
}

}  // namespace

std::vector<Expr> to_words(Expr vector) {
  kir::Builder& b = *vector.builder;
  const int bytes = size_of(vector.dtype());
  std::vector<Expr> words;
  for (int lane = 0; lane < vector.lanes(); ++lane) {
    const Expr bits = b.cast(b.bit_cast(b.extract(vector, lane), integer_type(bytes, false)), u32);
    const int shift = lane * bytes % word_bytes * 8;
    if (shift == 0) {
      words.push_back(bits);
    } else {
      words.back() = words.back() | bits << shift;
    }
  }
  return words;
}

bool reads_memory(const Lowering& l, Id nest) {
  return std::ranges::any_of(l.plan[nest].reaches, [&](const Reach& reach) {
    const Kind kind = l.program[reach.value].kind;
    return kind == Kind::stage || (kind == Kind::load && l.plan[reach.value].home == Home::lazy);
  });
}

void lower_fragments(Lowering& l, Id stage) {
  const tir::Type& type = l.program[stage].type;
  const TileLayout& layout = l.plan[stage].layout;
  const auto value = [&](const Point& position) {
    return convert(l.b, evaluate_operand(l, stage, 0, position), type.dtype);
  };
  const kir::Buffer words = l.slots[stage].buffer =
      l.b.local_array(name_of(l, stage) + "_words", u32, layout[0].registers() * layout[1].registers() / 2);
  announce(l, stage);

  if (reads_memory(l, stage)) {
    const Piece piece = declare_piece(l, name_of(l, stage), type, layout);
    for_each(l, nest_of(l, stage),
             [&](const Point& position) { write_piece(l, piece, position.registers, value(position)); });
    for_each_word(l, stage, [&](const Point& position, Expr word) {
      l.b.store(words, word, to_words(read_piece(l, piece, position.registers))[0]);
    });
    return;
  }
  for_each_word(l, stage, [&](const Point& position, Expr word) {
    l.b.store(words, word, to_words(l.b.splat(value(position), 2))[0]);
  });
  // What is missing along the depth must be 0. A missing row spoils only its own results.
  const Expr depth = count_along(l, type, 1);
  l.b.if_(depth < type.shape[1], [&] {
    for_each_word(l, stage, [&](const Point& position, Expr word) {
      const Expr left = depth - l.b.extract(position.coordinates[1], 0);
      const Expr both = l.b.load(words, word);
      l.b.store(words, word, select(left > 1, both, select(left > 0, both & 0xFFFF, 0)));
    });
  });
}

}  // namespace ckw::lower
