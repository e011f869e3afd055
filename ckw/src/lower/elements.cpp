#include "lower/elements.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "core/carriers.h"
#include "core/fail.h"
#include "lower/access_patterns.h"
#include "lower/address.h"
#include "lower/nest.h"

namespace ckw::lower {
namespace {

constexpr int nibbles_in_word = 8;
/// Unpacking takes so many instructions that a CPU cannot run far enough ahead to hide its memory's latency.
constexpr int prefetch_bytes = 2048;

const TensorSpec& spec_of(const Lowering& l, const Elements& at) {
  return l.program.declarations[at.tensor].parameter.spec;
}

/// Two lanes of a 4-bit access that make up a byte.
struct Pairs {
  Expr index;
  /// A scalar, or unset.
  Expr mask;
};

/// Unset unless the lanes are known to fill whole bytes, all under one mask.
std::optional<Pairs> as_pairs(Lowering& l, const Elements& at) {
  const int axis = spec_of(l, at).contiguous_axis();
  const int lanes = at.coordinates[axis].lanes();
  const Expr first = l.b.extract(at.coordinates[axis], 0);
  const auto is_uniform = [&](Expr x) { return x == l.b.splat(l.b.extract(x, 0), x.lanes()); };
  if (lanes == 1 || !first.facts().multiple_of(2) || at.coordinates[axis] != lanes_from(first, lanes))
    return {};
  if (at.mask && !is_uniform(at.mask)) return {};
  std::vector<Expr> coordinates(at.coordinates.begin(), at.coordinates.end());
  coordinates[axis] = first;
  if (!std::ranges::all_of(coordinates, is_uniform)) return {};
  for (Expr& coordinate : coordinates) coordinate = l.b.extract(coordinate, 0);
  coordinates[axis] = l.b.ramp(first, l.b.index(2), lanes / 2);
  return Pairs{element_index(l, at.tensor, coordinates), at.mask ? l.b.extract(at.mask, 0) : Expr()};
}

/// How far up its byte each element lies: 0 or 4.
Expr nibble_shift(Lowering& l, const Elements& at) {
  return (l.b.cast(at.coordinates[spec_of(l, at).contiguous_axis()], u32) & 1) * 4;
}

/// The nibble that starts at bit `shift` of a u32. Staying at 32 bits lets a cast to f32 take it from there.
Expr nibble_at(Expr word, Expr shift, DType type) {
  kir::Builder& b = *word.builder;
  if (type == u4) return b.cast((word >> shift) & 0xF, u8);
  return b.cast(b.cast(word << (28 - shift), i32) >> 28, i8);
}

/// Spreading one word over eight lanes is a broadcast from memory, where spreading bytes needs shuffles.
Expr word_at(kir::Builder& b, Expr bytes, int first) {
  const kir::Helper helper{.name = "ckw_word",
                           .text = "static inline uint ckw_word(uchar4 bytes) { return as_uint(bytes); }\n"};
  return b.call_pure(helper, {.dtype = u32}, std::array{b.extract(bytes, first, 4)});
}

Expr unpack(kir::Builder& b, Expr bytes, DType type) {
  const int lanes = 2 * bytes.lanes();
  const bool by_word = lanes >= nibbles_in_word && b.target().language == Language::opencl;
  const int group = by_word ? nibbles_in_word : 2;
  std::vector<Expr> sources;
  std::vector<Expr> shifts;
  for (int lane = 0; lane < lanes; ++lane) {
    const int first = lane / group * group / 2;
    sources.push_back(by_word ? word_at(b, bytes, first) : b.cast(b.extract(bytes, first), u32));
    shifts.push_back(b.constant(u32, 4 * (lane % group)));
  }
  const Expr source = b.pack(sources);
  return nibble_at(source, b.pack(shifts), type);
}

/// Whether the lanes take the same nibble of neighbouring words, all of which lie inside an input.
bool strides_by_words(Lowering& l, const Elements& at) {
  const Parameter& tensor = l.program.declarations[at.tensor].parameter;
  const int axis = tensor.spec.contiguous_axis();
  const int lanes = at.index.lanes();
  if (!l.plan.rolled || l.b.target().language != Language::opencl || at.mask || lanes < 4) return false;
  const Expr first = l.b.extract(at.coordinates[axis], 0);
  return tensor.kind == Parameter::Kind::input && block_elements(tensor.spec.blocks) == 2 &&
         (first % nibbles_in_word).constant() &&
         at.coordinates[axis] == l.b.ramp(first, l.b.index(nibbles_in_word), lanes) &&
         at.index == l.b.ramp(l.b.extract(at.index, 0), l.b.index(4), lanes) &&
         l.arguments.dim(at.tensor, axis).facts().multiple_of(nibbles_in_word);
}

/// A vector of u32 from the byte at `start`. It is loaded once for all the nibbles that one visit takes.
Expr load_words(Lowering& l, int tensor, Expr start, int lanes) {
  std::erase_if(l.words, [&](const LoadedWords& old) { return old.visit != l.visits; });
  for (const LoadedWords& known : l.words) {
    if (known.tensor == tensor && known.start == start && known.value.lanes() == lanes) return known.value;
  }
  if (l.words.empty()) l.b.prefetch(l.arguments.data(tensor), start + prefetch_bytes);
  std::vector<Expr> parts;
  std::vector<std::string> parameters;
  std::vector<std::string> words;
  for (int part = 0; part < lanes / 4; ++part) {
    parts.push_back(l.b.load(l.arguments.data(tensor), lanes_from(start + 16 * part, 16)));
    parameters.push_back(fmt::format("uchar16 part{}", part));
    // Lane by lane, since Oclgrind 21.10 fails where two vectors are joined.
    for (int lane = 0; lane < 4; ++lane) words.push_back(fmt::format("as_uint4(part{}).s{}", part, lane));
  }
  const std::string name = fmt::format("ckw_words{}", lanes);
  const kir::Helper helper{
      .name = name,
      .text = fmt::format("static inline uint{0} {1}({2}) {{\n  return (uint{0})({3});\n}}\n", lanes, name,
                          fmt::join(parameters, ", "), fmt::join(words, ",\n      "))};
  const Expr value = l.b.suggest_name(l.b.call_pure(helper, {.dtype = u32, .lanes = lanes}, parts), "words");
  l.words.push_back({.visit = l.visits, .tensor = tensor, .start = start, .value = value});
  return value;
}

Expr load_nibble_of_each_word(Lowering& l, const Elements& at) {
  kir::Builder& b = l.b;
  const Expr first = b.extract(at.coordinates[spec_of(l, at).contiguous_axis()], 0);
  const std::int64_t place = *(first % nibbles_in_word).constant();
  const Expr words = load_words(l, at.tensor, b.extract(at.index, 0) - place / 2, at.index.lanes());
  const Expr shift = b.constant(u32, 4 * place);
  if (spec_of(l, at).dtype == u4) return nibble_at(words, shift, u4);
  // All eight nibbles share the flip of their signs, and an author who adds 8 again is left with a mask.
  return b.cast(b.cast(nibble_at(words ^ 0x88888888, shift, u4), i32) - 8, i8);
}

Expr load_nibbles(Lowering& l, const Elements& at) {
  const kir::Buffer buffer = l.arguments.data(at.tensor);
  const DType type = spec_of(l, at).dtype;
  if (const std::optional<Pairs> pairs = as_pairs(l, at)) {
    return unpack(l.b, l.b.load(buffer, pairs->index, pairs->mask), type);
  }
  if (strides_by_words(l, at)) return load_nibble_of_each_word(l, at);
  const Expr bytes = l.b.cast(l.b.load(buffer, at.index, at.mask), u32);
  return nibble_at(bytes, nibble_shift(l, at), type);
}

void store_nibbles(Lowering& l, const Elements& at, Expr value) {
  kir::Builder& b = l.b;
  const kir::Buffer buffer = l.arguments.data(at.tensor);
  const Expr nibbles = b.cast(value, u32) & 0xF;
  const int lanes = at.index.lanes();
  if (const std::optional<Pairs> pairs = as_pairs(l, at)) {
    // Lane by lane, since Oclgrind 21.10 takes a swizzle of 16 lanes for uninitialised.
    std::vector<Expr> bytes;
    for (int lane = 0; lane < lanes; lane += 2) {
      const Expr low = b.extract(nibbles, lane);
      bytes.push_back(b.cast(low | (b.extract(nibbles, lane + 1) << 4), u8));
    }
    b.store(buffer, pairs->index, b.pack(bytes), pairs->mask);
    return;
  }
  // Lanes may share a byte, so each reads what the one before has written.
  const Expr shifts = nibble_shift(l, at);
  for (int lane = 0; lane < lanes; ++lane) {
    b.if_(at.mask ? b.extract(at.mask, lane) : b.constant(boolean, true), [&] {
      const Expr index = b.extract(at.index, lane);
      const Expr shift = b.extract(shifts, lane);
      const Expr byte = b.cast(b.load(buffer, index), u32);
      const Expr kept = byte & (0xF0 >> shift);
      b.store(buffer, index, b.cast(kept | (b.extract(nibbles, lane) << shift), u8));
    });
  }
}

Expr load_three_bytes(Lowering& l, const Elements& at) {
  Expr value = l.b.constant(u32, 0);
  for (int byte = 0; byte < 3; ++byte) {
    const Expr part = l.b.cast(l.b.load(l.arguments.data(at.tensor), at.index + byte, at.mask), u32);
    value = value | (part << (8 * byte));
  }
  return value;
}

}  // namespace

Expr load_elements(Lowering& l, const Elements& at, Expr fill) {
  const DType type = spec_of(l, at).dtype;
  if (!is_nibble(type) && type != u24) {
    return l.b.load(l.arguments.data(at.tensor), at.word == 0 ? at.index : at.index + 1, at.mask, fill);
  }
  const Expr value = type == u24 ? load_three_bytes(l, at) : load_nibbles(l, at);
  // Bytes that are not read count as zeros.
  return !at.mask || fill.is(0) ? value : select(at.mask, value, fill);
}

void store_elements(Lowering& l, const Elements& at, Expr value) {
  const DType type = spec_of(l, at).dtype;
  const kir::Buffer buffer = l.arguments.data(at.tensor);
  if (is_nibble(type)) {
    store_nibbles(l, at, value);
  } else if (type == u24) {
    for (int byte = 0; byte < 3; ++byte) {
      const Expr part = l.b.cast(value >> (8 * byte), u8);
      l.b.store(buffer, at.index + byte, part, at.mask);
    }
  } else {
    l.b.store(buffer, at.word == 0 ? at.index : at.index + 1, value, at.mask);
  }
}

int elements_at_once(Lowering& l, const Elements& at) {
  const kir::Buffer buffer = l.arguments.data(at.tensor);
  if (!is_nibble(spec_of(l, at).dtype)) return l.b.access_width(buffer, at.index);
  const std::optional<Pairs> pairs = as_pairs(l, at);
  return pairs ? 2 * l.b.access_width(buffer, pairs->index) : 1;
}

void check_whole_bytes(Lowering& l, Id store) {
  const tir::Op& op = l.program[store];
  const Parameter& tensor = l.program.tensor_of(op).parameter;
  if (!is_nibble(tensor.spec.dtype)) return;
  const int axis = tensor.spec.contiguous_axis();
  const tir::Op& positions = l.program[tir::under_axes(l.program, op.operands[axis]).first];
  const auto refuse = [&](std::string_view cause) {
    fail(op.where, "store: '{}' has two elements in each byte, which one thread must write together, but {}.",
         tensor.name, cause);
  };
  if (!has_plain_positions(l.program, op))
    refuse("this has a mask, or positions that are not spans or scalars");
  if (positions.kind != Kind::index || positions.type.shape[0] % 2 != 0 ||
      !scalar(l, positions.operands[0]).facts().multiple_of(2)) {
    refuse(fmt::format("axis {} is not given a span whose size and origin are known to be even", axis));
  }
  if (l.plan[store].layout[contiguous_axis(l.program, op)].run() % 2 != 0) {
    refuse("this tile is dealt out to the threads in odd runs");
  }
}

}  // namespace ckw::lower
