// One call by the author, while it is recorded: checks its operands, adds its ops and words its errors.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "writer/recorder.h"

namespace ckw::detail {

using tir::Id;
using tir::Kind;
using tir::none;

class Call {
 public:
  Call(std::string_view name, Recorder& recorder, Where where);
  Call(std::string_view name, const Handle& handle, Where where);
  /// Takes the writer from the first operand that is not a literal.
  Call(std::string_view name, std::span<const Operand* const> operands);
  Call(std::string_view name, const Operand& operand) : Call(name, std::array{&operand}) {}

  template <typename... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw_error(fmt::format(format, std::forward<Args>(args)...));
  }

  [[nodiscard]] Recorder& recorder() const { return *recorder_; }
  [[nodiscard]] tir::Program& program() const { return recorder_->program; }
  [[nodiscard]] tir::Type type(Id id) const { return program()[id].type; }
  [[nodiscard]] DType dtype(Id id) const { return program()[id].type.dtype; }
  [[nodiscard]] std::string describe(Id id) const { return tir::to_string(type(id)); }
  [[nodiscard]] Handle handle(Id id) const { return {recorder_->shared_from_this(), id}; }
  [[nodiscard]] Tile tile(Id id) const { return Tile(handle(id)); }

  // Operands.
  void check_writer(const Handle& handle) const;
  /// Checks that the value is this writer's and that its block is still open.
  [[nodiscard]] Id use(const Handle& handle) const;
  /// Checks the same of a tensor, and gives the block in which it can be used.
  int use_tensor(const Handle& handle) const;
  Id value(const Operand& operand);
  /// With a cast if it has another type.
  Id value(const Operand& operand, DType dtype);
  /// An integer scalar, as `idx`. `role` names it in errors.
  Id position(const Operand& operand, std::string_view role);
  /// A value on its way into a tensor or variable, which converts only where nothing surprising is lost.
  Id stored_value(const Operand& operand, DType dtype);
  /// An axis of a tile or tensor of this rank, counted from the front.
  [[nodiscard]] int axis(int axis, int rank) const;
  /// A type whose axes are these sizes and spans.
  tir::Type shaped(DType dtype, const Operands& shape);
  void check_size(const tir::Type& type) const;

  // Ops.
  /// Gives the op thread scope if an operand has it, and checks the rules on scopes.
  Id add(tir::Op op);
  Id constant(DType dtype, Number value);
  Id cast(Id value, DType dtype, CastOptions options = {});
  /// The operands have the types that the opcode needs.
  Id map(Opcode opcode, std::vector<Id> operands);
  /// The shape and bounds of these tiles broadcast together. `none` entries are passed over.
  tir::Type broadcast(DType dtype, std::span<const Id> tiles);
  /// `target` with the bounds of `value`, which must broadcast to it.
  tir::Type broadcast_to(tir::Type target, Id value);
  Id lesser_bound(Id a, Id b);
  /// `order` has, for each new axis, an axis of `value` or -1.
  Id with_axes(Id value, std::span<const int> order);
  /// Counts an op that every thread of the group must reach.
  void need_whole_group() const;
  /// Has each launch check the condition.
  void require(Id condition, std::string_view claim) const;

  // Blocks.
  int new_block(Id owner) const;
  Id add_parameter(int block, tir::Type type, std::string_view name);
  void record_in(int block, bool diverges, const std::function<void()>& body) const;

 private:
  [[noreturn]] void throw_error(const std::string& message) const;
  void check_usable() const;
  void settle_scope(tir::Op& op) const;
  void include(tir::Type& result, Id tile);

  std::string_view name_;
  Recorder* recorder_ = nullptr;
  Where where_;
};

/// The type of a literal that has no tile beside it: boolean, i32, i64, u64 or f32.
[[nodiscard]] DType literal_type(Number literal);

/// The type that holds values of both types, by the rules in elementwise.h.
[[nodiscard]] DType common_type(const Call& call, DType a, DType b);

}  // namespace ckw::detail
