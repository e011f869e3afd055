#include "writer/legalize.h"

#include <algorithm>
#include <utility>

#include "core/carriers.h"
#include "writer/call.h"
#include "writer/narrow_casts.h"
#include "writer/words.h"

namespace ckw::detail {
namespace {

bool is_carried(DType type) { return carrier_type(type) != type; }

Number carried(Number value, DType type, int word) {
  if (word == 1) return value.real() < 0 ? highest(u64) : lowest(u64);
  return is_fp8(type) || is_128_bit(type) ? Number(value.to_bits(type)) : value;
}

/// Turns the numbers of a constant or a table into those of its carrier.
void carry_numbers(tir::Op& op, DType type, int word) {
  if (auto* value = std::get_if<Number>(&op.attribute)) *value = carried(*value, type, word);
  if (auto* values = std::get_if<std::vector<Number>>(&op.attribute)) {
    for (Number& value : *values) value = carried(value, type, word);
  }
}

/// An op keeps its id, so that nothing that names it has to change. A 128-bit op becomes its low word.
class Legalizer {
 public:
  explicit Legalizer(Recorder& recorder)
      : recorder_(recorder),
        program_(recorder.program),
        call_("finish", recorder, program_.where),
        high_(program_.ops.size(), none) {
    for (tir::Op& op : program_.ops)
      declared_.push_back(std::exchange(op.type.dtype, carrier_type(op.type.dtype)));
  }

  void run() {
    for (Id id = 0; id < std::ssize(declared_); ++id) {
      if (program_[id].kind == Kind::constant) rewrite(id);
    }
    rewrite_ops(0);
  }

 private:
  [[nodiscard]] bool is_wide(Id id) const { return id != none && is_128_bit(declared_[id]); }
  [[nodiscard]] Words words(Id id) const { return {call_.tile(id), call_.tile(high_[id])}; }

  void rewrite_ops(int block) {
    for (const Id id : std::exchange(program_.blocks[block].ops, {})) {
      const bool reduces = program_[id].kind == Kind::reduce;
      if (reduces) {
        add_high_inputs(id);
      } else {
        rewrite(id);
      }
      program_.blocks[block].ops.push_back(id);
      for (const int inner : std::vector(program_[id].blocks)) {
        recorder_.open.push_back(inner);
        rewrite_ops(inner);
        recorder_.open.pop_back();
        append_high_words(program_.blocks[inner].yields);
      }
      if (reduces && is_wide(id)) high_[id] = high_result(id, 0);
    }
  }

  /// Records what must come before the op, and changes the op itself.
  void rewrite(Id id) {
    const tir::Op op = program_[id];
    if (op.kind == Kind::cast || op.kind == Kind::bit_cast) {
      rewrite_cast(id, op);
    } else if (is_wide(id) ||
               std::ranges::any_of(op.operands, [&](Id operand) { return is_wide(operand); })) {
      split(id, op);
    }
    carry_numbers(program_[id], declared_[id], 0);
  }

  void rewrite_cast(Id id, const tir::Op& op) {
    const Id source = op.operands[0];
    const DType from = declared_[source];
    const DType to = declared_[id];
    if (!is_carried(from) && !is_carried(to)) return;
    if (op.kind == Kind::bit_cast && (is_fp8(from) || is_fp8(to))) return;
    const CastOptions options = op.kind == Kind::cast ? op.get<CastOptions>() : CastOptions();
    if (is_wide(source) && is_wide(id)) {
      define(id, change_sign(words(source), to, options));
    } else if (is_wide(source)) {
      const Tile value = from_words(words(source), is_signed(from), stepping_stone(to), options);
      define(id, to_carrier(value, to, options));
    } else if (is_wide(id)) {
      define(id, to_words(from_carrier(call_.tile(source), from), is_signed(to), options));
    } else {
      define(id, to_carrier(from_carrier(call_.tile(source), from), to, options));
    }
  }

  void split(Id id, const tir::Op& op) {
    switch (op.kind) {
      case Kind::map: split_map(id, op); break;
      case Kind::result: high_[id] = high_result(op.operands[0], op.get<int>()); break;
      case Kind::scan: refuse(op, "a scan");
      case Kind::print: refuse(op, "print");
      case Kind::raw: refuse(op, "raw code");
      default: high_[id] = add_high_twin(id, op);
    }
  }

  void split_map(Id id, const tir::Op& op) {
    const Opcode opcode = op.get<Opcode>();
    const Id last = op.operands.back();
    if (opcode == Opcode::select) {
      define(id, choose(call_.tile(op.operands[0]), words(op.operands[1]), words(last)));
    } else if (op_info(opcode).gives_boolean) {
      define(id, compare(opcode, words(op.operands[0]), words(last), is_signed(declared_[last])));
    } else if (const auto result =
                   arithmetic(opcode, words(op.operands[0]), words(last), is_signed(declared_[id]))) {
      define(id, *result);
    } else {
      refuse(op, fmt::format("'{}'", op_info(opcode).name));
    }
  }

  /// For an op that only moves values.
  Id add_high_twin(Id id, tir::Op op) {
    for (Id& operand : op.operands) operand = is_wide(operand) ? high_[operand] : operand;
    carry_numbers(op, declared_[id], 1);
    if (auto* access = std::get_if<tir::Access>(&op.attribute)) access->word = 1;
    if (!op.name.empty()) op.name += "_high";
    const Where where = op.where;
    return Call("finish", recorder_, where).add(std::move(op));
  }

  void append_high_words(std::vector<Id>& ids) const {
    for (const Id id : std::vector(ids)) {
      if (is_wide(id)) ids.push_back(high_[id]);
    }
  }

  /// `ids` are two lists of one length. Each gets its own high words.
  [[nodiscard]] std::vector<Id> with_high_words(const std::vector<Id>& ids) const {
    const auto middle = ids.begin() + (std::ssize(ids) / 2);
    std::vector<Id> first(ids.begin(), middle);
    std::vector<Id> second(middle, ids.end());
    append_high_words(first);
    append_high_words(second);
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  /// The high words join a reduction as further tiles.
  void add_high_inputs(Id reduce) {
    const int block = program_[reduce].blocks[0];
    const std::vector<Id> parameters = program_.blocks[block].parameters;
    for (const Id parameter : parameters) {
      if (is_wide(parameter)) high_[parameter] = call_.add_parameter(block, call_.type(parameter), "");
    }
    program_.blocks[block].parameters = with_high_words(parameters);
    program_[reduce].operands = with_high_words(program_[reduce].operands);
  }

  Id high_result(Id reduce, int which) {
    const std::vector<Id>& tiles = program_[reduce].operands;
    const auto place = static_cast<int>(std::ranges::find(tiles, high_[tiles[which]]) - tiles.begin());
    tir::Type type = call_.type(reduce);
    type.dtype = u64;
    return call_.add({.kind = Kind::result, .type = type, .operands = {reduce}, .attribute = place});
  }

  /// The op `id`, changed to give `value`.
  [[nodiscard]] tir::Op giving(Id id, const Tile& value) const {
    tir::Op op = program_[id];
    op.operands = {value.handle().id};
    const tir::Type given = call_.type(value.handle().id);
    const bool same = given.rank == op.type.rank && given.shape == op.type.shape;
    op.kind = same ? Kind::cast : Kind::broadcast;
    op.attribute = same ? tir::Attribute(CastOptions()) : tir::Attribute();
    return op;
  }

  void define(Id id, const Tile& value) { program_[id] = giving(id, value); }

  void define(Id id, const Words& value) {
    tir::Op high = giving(id, value.high);
    if (!high.name.empty()) high.name += "_high";
    high_[id] = call_.add(std::move(high));
    define(id, value.low);
  }

  [[noreturn]] void refuse(const tir::Op& op, std::string_view what) const {
    Call("finish", recorder_, op.where).fail("{} does not take 128-bit integers. Cast them first.", what);
  }

  Recorder& recorder_;
  tir::Program& program_;
  Call call_;
  /// For each of the author's ops: the dtype that it had, and the op for its high word.
  std::vector<DType> declared_;
  std::vector<Id> high_;
};

}  // namespace

void legalize(Recorder& recorder) {
  if (std::ranges::none_of(recorder.program.ops, [](const tir::Op& op) { return is_carried(op.type.dtype); }))
    return;
  // Each op passed the checks on threads where it was recorded, which may have been before a return.
  recorder.partly_returned = false;
  Legalizer(recorder).run();
}

}  // namespace ckw::detail
