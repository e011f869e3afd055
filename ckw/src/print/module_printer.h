// The one printer. Its jobs are in a file each: printer.cpp has the file and its statements, expressions.cpp
// the operators, literals.cpp types and numbers, accesses.cpp memory, and support.cpp the functions that
// those call.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel_ir.h"
#include "print/dialect.h"
#include "print/source_text.h"

namespace ckw::printing {

/// How tightly an expression binds. Shifts and bitwise operators rank lower than in C, so that they always
/// get the parentheses that readers and compilers ask for.
enum class Binding : std::uint8_t {
  any,
  conditional,
  bitwise,
  logical_or,
  logical_and,
  comparison,
  additive,
  multiplicative,
  unary,
  primary,
};

class ModulePrinter {
 public:
  explicit ModulePrinter(const kir::Module& module);

  /// A second call, with a wider index, reuses the definitions before the kernel if they have no `idx`.
  std::string print(std::string_view heading, DType index_type);

 private:
  using Node = kir::Node;

  [[nodiscard]] const Node& operand(const Node& node, int i) const { return m_.nodes[m_.operand(node, i)]; }
  DType concrete(DType dtype) {
    if (dtype != idx) return dtype;
    ++index_uses_;
    return index_type_;
  }

  // printer.cpp
  void preamble();
  void parameter_type(const kir::Parameter& parameter);
  void signature();
  void shared_arrays();
  void block(int id);
  void statements(int first);
  void statement(const Node& node);
  void declaration(const Node& node);
  void branch(const Node& node);
  void counted_loop(const Node& node);
  void open_loop(const Node& node);
  void print_line(const Node& node);
  void raw_code(const Node& node);

  // expressions.cpp. Those that give a Binding print no outer parentheses.
  void expression(const Node& node, Binding needed = Binding::any);
  void parenthesize(std::size_t start);
  /// As `expression`, but with its own type even if it is a literal, or a mask of `mask_type`.
  void argument(const Node& node, DType mask_type = i32, Binding needed = Binding::any);
  void arguments(const Node& node, int first = 0);
  void negated(const Node& condition);
  /// A splat is printed as its scalar where OpenCL widens it.
  void beside(const Node& node, const Node& other, DType mask_type, Binding needed);
  Binding definition(const Node& node);
  Binding operation(const Node& node);
  Binding bare_operation(const Node& node);
  Binding infix(const Node& node, std::string_view symbol, Binding binding);
  Binding division(const Node& node);
  Binding selection(const Node& node);
  Binding builtin(const Node& node);
  Binding conversion(const Node& node);
  Binding reinterpretation(const Node& node);
  Binding splat(const Node& node, DType mask_type);
  Binding ramp(const Node& node);
  Binding pack(const Node& node);
  bool swizzle(const Node& pack);
  Binding extract(const Node& node);

  // literals.cpp
  void type(kir::Type type, DType mask_type = i32);
  void pointer_type(const kir::Storage& storage, kir::Type pointee);
  Binding literal(DType dtype, std::int64_t value);
  Binding real_literal(DType dtype, std::int64_t bits);
  /// Opens a call that reads the bits of a `from` as a `to`.
  void open_bit_cast(DType from, kir::Type to);

  // accesses.cpp
  Binding address(int storage, const Node& index, Binding needed);
  Binding element(const Node& access, const Node& index);
  Binding load(const Node& node);
  void store(const Node& node);
  bool update_in_place(const Node& store);
  Binding atomic(const Node& node);

  // support.cpp. Each prints a name, and defines it before the kernel at its first use.
  template <typename Define>
  void define_once(std::size_t name_start, const Define& define);
  void use_function(int index);
  void use_helper(int index);
  void use_partial_access(const Node& access);
  void use_float_atomic(const Node& atomic);
  void use_prefetch();
  void partial_load(const Node& access);
  void partial_store(const Node& access);
  /// Whether a vector is accessed through a cast pointer. PoCL would split vloadN into pairs of elements.
  [[nodiscard]] bool by_pointer(const Node& access) const { return access.aligned || m_.target.cpu; }
  void accessed_type(const Node& access);
  void whole_vector(const Node& access);
  void tables();

  const kir::Module& m_;
  const Dialect& dialect_;
  DType index_type_ = i32;
  std::int64_t index_uses_ = 0;
  bool cuda_;
  SourceText out_;
  /// What goes between the preamble and the kernel.
  std::string definitions_;
  std::vector<std::string> defined_;
  bool definitions_use_index_ = false;
  /// What the preamble must provide for.
  int widest_vector_ = 0;
  bool long_atomics_ = false;
  bool extended_long_atomics_ = false;
  bool shuffles_ = false;
  bool loops_ = false;
};

constexpr std::string_view lane_digits = "0123456789abcdef";

}  // namespace ckw::printing
