// Builds Kernel IR: per-thread typed C with short vectors, folded as it is built.
//
// Expressions are pure and hash-consed, so equal expressions compare equal, and each is placed where its uses
// need it. Loads, variable reads and calls with effects are pinned to the point at which they are made.
// Operations have C's meaning and none of its conversions: operands share one dtype, a scalar is splat to the
// other operands' lanes, and division by zero, signed overflow and long shifts are the caller's to avoid.
// f16 and bf16 values are 16 opaque bits that can be moved, selected and bit-cast.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ckw/number.h"
#include "ckw/target.h"
#include "ir/facts.h"
#include "ir/opcode.h"

namespace ckw::kir {

class Builder;
class Graph;
struct Module;

struct Type {
  DType dtype = idx;
  /// 1, 2, 4, 8 or 16.
  int lanes = 1;

  friend bool operator==(const Type&, const Type&) = default;
};

/// A handle. `==` asks whether two are the same expression.
struct Expr {
  Builder* builder = nullptr;
  int id = -1;

  explicit operator bool() const { return id >= 0; }
  [[nodiscard]] Type type() const;
  [[nodiscard]] DType dtype() const { return type().dtype; }
  [[nodiscard]] int lanes() const { return type().lanes; }
  [[nodiscard]] Facts facts() const;
  /// The value of an integer or boolean that is the same constant in every lane.
  [[nodiscard]] std::optional<std::int64_t> constant() const;
  [[nodiscard]] bool is(std::int64_t value) const { return constant() == value; }

  friend bool operator==(const Expr&, const Expr&) = default;
};

/// An expression, or a number that takes the dtype of the other operand.
struct Term {
  Term(Expr value) : expr(value) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Term(T value) : number(value) {}

  Expr expr{};
  Number number{};
};

Expr operator+(const Term& a, const Term& b);
Expr operator-(const Term& a, const Term& b);
Expr operator*(const Term& a, const Term& b);
Expr operator/(const Term& a, const Term& b);
Expr operator%(const Term& a, const Term& b);
Expr operator&(const Term& a, const Term& b);
Expr operator|(const Term& a, const Term& b);
Expr operator^(const Term& a, const Term& b);
Expr operator<<(const Term& a, const Term& b);
Expr operator>>(const Term& a, const Term& b);
Expr operator<(const Term& a, const Term& b);
Expr operator<=(const Term& a, const Term& b);
Expr operator>(const Term& a, const Term& b);
Expr operator>=(const Term& a, const Term& b);
Expr operator-(Expr a);
/// The complement of an integer or a boolean.
Expr operator~(Expr a);
Expr eq(const Term& a, const Term& b);
Expr ne(const Term& a, const Term& b);
/// Of integers.
Expr min(const Term& a, const Term& b);
Expr max(const Term& a, const Term& b);
Expr select(Expr condition, const Term& a, const Term& b);

enum class Space : std::uint8_t { global, shared, local, table };

/// Memory indexed by element: a tensor, a work-group's or a thread's array, or a constant table.
struct Buffer {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
  friend bool operator==(const Buffer&, const Buffer&) = default;
};

/// A mutable scalar or vector.
struct Variable {
  int id = -1;
};

/// A function that is printed before the kernel if a call to it survives. The name starts with "ckw_".
struct Helper {
  std::string name;
  std::string text;
};

enum class Atomic : std::uint8_t { add, min, max, bit_and, bit_or, bit_xor, exchange, compare_exchange };

struct BufferOptions {
  bool writable = false;
  bool restricted = true;
  /// In bytes, of element 0.
  int alignment = 1;
  /// An OpenCL image, which only helpers can read or write.
  bool image = false;
};

/// Text with operands between its pieces: piece 0, operand 0, piece 1, and so on.
struct RawText {
  struct Operand {
    Expr expr{};
    /// If set, the operand is this array or pointer, which the text may read and write.
    Buffer buffer{};
    /// If set, the operand is this variable, which the text may read and write.
    Variable variable{};
  };
  std::vector<std::string> pieces;
  std::vector<Operand> operands;
};

/// Every name is a hint: any text at all, which the printer makes legal and distinct.
class Builder {
 public:
  using Body = std::function<void()>;

  Builder(std::string_view name, const Target& target, int threads);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  [[nodiscard]] const Target& target() const;

  // Parameters. `tag` identifies one in the finished module, which keeps only those that are used.
  Expr scalar_parameter(int tag, std::string_view name, DType dtype, const Facts& facts = {});
  Buffer buffer_parameter(int tag, std::string_view name, DType dtype, const BufferOptions& options);
  /// A TMA descriptor, which only helpers can take, as a `const ckw_tensor_map&`.
  Expr tensor_map_parameter(int tag, std::string_view name);
  /// Launches this many threads more, which must not use `thread_id`.
  void add_threads(int count);
  /// Keeps CUDA's compiler from spilling registers to fit more groups on a multiprocessor.
  void prefer_registers();

  // Values.
  Expr constant(DType dtype, Number value);
  Expr index(std::int64_t value) { return constant(idx, value); }
  /// These three are `idx`. With one thread a group, `thread_id` is 0.
  Expr thread_id();
  Expr group_id(const Facts& facts);
  Expr group_count();
  /// Only operations that C, OpenCL and CUDA all have; lower/arithmetic.h gives the rest.
  Expr op(Opcode opcode, std::span<const Expr> operands);
  Expr op(Opcode opcode, std::initializer_list<Expr> operands) { return op(opcode, std::span(operands)); }
  /// C's conversion, except that a boolean becomes 0 or 1 at any width.
  Expr cast(Expr value, DType dtype);
  Expr bit_cast(Expr value, DType dtype);
  Expr splat(Expr value, int lanes);
  /// Lane i holds `base + i * stride`. Index arithmetic keeps this form where it can, also through `/` and
  /// `%` when all lanes fall in one multiple of the divisor; comparisons that all lanes agree on become
  /// scalar.
  Expr ramp(Expr base, Expr stride, int lanes);
  Expr pack(std::span<const Expr> lanes);
  /// Lanes [first, first + count) of a vector. Every lane of a scalar is the scalar.
  Expr extract(Expr value, int first, int count = 1);
  /// Prints `value` as a constant of this name, unless it is a literal or has a name. It folds as before.
  Expr suggest_name(Expr value, std::string_view name);
  /// A named scalar that folding does not look into, of which `known` holds too. A constant stays itself.
  Expr let(std::string_view name, Expr value, const Facts& known = {});

  // State. A declaration that nothing reads is dropped with its writes.
  Variable variable(std::string_view name, Expr initial);
  Expr read(Variable variable);
  void assign(Variable variable, Expr value);
  /// A thread's own array, declared here.
  Buffer local_array(std::string_view name, DType dtype, std::int64_t size, bool zeroed = false);
  /// A work-group's array, declared for the whole kernel.
  Buffer shared_array(std::string_view name, DType dtype, std::int64_t size, int alignment);
  /// Makes a shared array hold at least `size` elements, so that it can be used again.
  void grow(Buffer shared, std::int64_t size);
  Buffer table(std::string_view name, DType dtype, std::span<const Number> values);
  /// A named pointer to element `offset` of `base`; `base` itself for an offset of 0.
  Buffer pointer(std::string_view name, Buffer base, Expr offset);
  /// The same, but to 32-bit words. The element must be aligned to one.
  Buffer word_pointer(std::string_view name, Buffer base, Expr offset);

  // Memory. A unit-stride ramp is accessed as whole vectors, as wide as the target and the known alignment
  // allow, and so are such runs in a `pack`; other vector indices go lane by lane. Lanes whose `mask` is
  // false touch no memory.
  Expr load(Buffer buffer, Expr index, Expr mask = {}, Expr fill = {});
  void store(Buffer buffer, Expr index, Expr value, Expr mask = {});
  /// The elements that one instruction of such a load or store moves.
  [[nodiscard]] int access_width(Buffer buffer, Expr index) const;
  /// Scalar. Gives the old value; `expected` is for compare_exchange.
  Expr atomic(Atomic kind, Buffer buffer, Expr index, Expr value, Expr expected = {});
  /// A hint to a CPU's caches. The index may lie outside the buffer.
  void prefetch(Buffer buffer, Expr index);

  // Control. A constant condition picks its branch, a loop known to run once or never is no loop, and one
  // with nothing left in it is dropped. Counters have facts from the bounds and the step.
  void if_(Expr condition, const Body& then, const Body& otherwise = {});
  /// Counts up from `begin` while below `end`. `unroll` is a count for the pragma: 0 for none, -1 for all.
  void for_(std::string_view name, Expr begin, Expr end, Expr step, int unroll,
            const std::function<void(Expr)>& body);
  void while_(const std::function<Expr()>& condition, const Body& body);
  void return_();

  // Threads.
  void barrier(bool orders_global_memory);
  /// The value of thread `lane` of this thread's aligned run of `width` threads, a power of two within the
  /// subgroup size. All of a subgroup must call it. Any dtype, any lanes.
  Expr shuffle(Expr value, Expr lane, int width);
  Expr shuffle_xor(Expr value, int mask);

  // Calls.
  /// A pure function of `arguments`, built by `define` at its first use with these types, and printed once.
  /// It must treat each lane alone, and use no expression from outside but constants.
  Expr function(std::string_view name, std::span<const Expr> arguments,
                const std::function<Expr(std::span<const Expr>)>& define);
  /// A pointer to an element, for a helper's argument. The helper may read and write the buffer.
  Expr address(Buffer buffer, Expr index);
  Expr call_pure(const Helper& helper, Type result, std::span<const Expr> arguments);
  /// Pinned and never dropped. Gives a value only if `result` is set.
  Expr call(const Helper& helper, std::span<const Expr> arguments, std::optional<Type> result = {});

  // Text.
  void comment(std::string_view text);
  /// Prints one line. Operands are scalar expressions of any dtype but f16 and bf16; the pieces stay text.
  void print(const RawText& line);
  void raw(const RawText& code);

  /// Whether a wide access relied on the alignment that this parameter was declared with.
  [[nodiscard]] bool relied_on_alignment(Buffer parameter) const;

  /// Removes dead code and places expressions. The builder is then spent.
  Module finish();

 private:
  friend struct Expr;

  std::unique_ptr<Graph> graph_;
};

}  // namespace ckw::kir
