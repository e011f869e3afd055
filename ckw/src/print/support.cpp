// What is defined before the kernel: functions, helpers and tables, each only if it is used.
#include <algorithm>
#include <utility>

#include "print/module_printer.h"

namespace ckw::printing {
namespace {

using kir::Kind;

// OpenCL's own prefetch does nothing on PoCL.
constexpr std::string_view prefetch_macro =
    R"(#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define ckw_prefetch(p) __builtin_prefetch((const void*)(size_t)(p))
#else
#define ckw_prefetch(p) prefetch(p, 1)
#endif
)";

std::string_view space_suffix(kir::Space space) {
  constexpr std::array<std::string_view, 4> suffixes{"", "_shared", "_private", "_table"};
  return suffixes[static_cast<std::size_t>(space)];
}

}  // namespace

template <typename Define>
void ModulePrinter::define_once(std::size_t name_start, const Define& define) {
  if (std::ranges::find(defined_, out_.view(name_start)) != defined_.end()) return;
  const std::string name(out_.view(name_start));
  defined_.push_back(name);
  SourceText caller = std::exchange(out_, SourceText(1000));
  const std::int64_t index_uses = index_uses_;
  define(name);
  definitions_use_index_ = definitions_use_index_ || index_uses_ > index_uses;
  definitions_.append(out_.view()).append("\n");
  out_ = std::move(caller);
}

void ModulePrinter::use_function(int index) {
  const kir::Function& function = m_.functions[index];
  const std::size_t start = out_.size();
  out_ << function.name;
  define_once(start, [&](std::string_view name) {
    out_.begin_line();
    out_ << dialect_.function_prefix;
    type(m_.nodes[function.result].type());
    out_ << ' ' << name << '(';
    for (const int id : function.parameters) {
      if (id != function.parameters.front()) out_ << ", ";
      type(m_.nodes[id].type());
      out_ << ' ' << m_.text(m_.nodes[id].name);
    }
    out_.end_line(") {");
    block(function.body);
    out_ << "}\n";
  });
}

void ModulePrinter::use_helper(int index) {
  const kir::Helper& helper = m_.helpers[index];
  const std::size_t start = out_.size();
  out_ << helper.name;
  define_once(start,
              [&](std::string_view) { out_ << helper.text << (helper.text.ends_with('\n') ? "" : "\n"); });
}

void ModulePrinter::use_prefetch() {
  const std::size_t start = out_.size();
  out_ << "ckw_prefetch";
  define_once(start, [&](std::string_view) { out_ << prefetch_macro; });
}

void ModulePrinter::accessed_type(const Node& access) {
  const std::size_t start = out_.size();
  if (!access.aligned) out_ << "ckw_unaligned_";
  type(access.type());
  if (access.aligned) return;
  define_once(start, [&](std::string_view name) {
    out_ << "typedef ";
    type(access.type());
    out_ << " __attribute__((aligned(" << size_of(concrete(access.dtype)) << "))) " << name << ";\n";
  });
}

void ModulePrinter::whole_vector(const Node& access) {
  out_ << "*(" << dialect_.space(m_.storage[access.ref].space) << (access.kind == Kind::load ? "const " : "");
  accessed_type(access);
  out_ << "*)p";
}

void ModulePrinter::partial_load(const Node& access) {
  out_ << "  if (count >= " << int{access.lanes} << ") return ";
  if (by_pointer(access)) {
    whole_vector(access);
  } else {
    out_ << "vload" << int{access.lanes} << "(0, p)";
  }
  out_ << ";\n";
  out_.indent(1);
  out_.begin_line();
  out_ << "return ";
  if (!cuda_) {
    out_ << '(';
    type(access.type());
  }
  out_ << (cuda_ ? "{{" : ")(");
  for (int lane = 0; lane + 1 < access.lanes; ++lane)
    out_ << "count > " << lane << " ? p[" << lane << "] : fill, ";
  out_.end_line(cuda_ ? "fill}};" : "fill);");
}

void ModulePrinter::partial_store(const Node& access) {
  out_ << "  if (count >= " << int{access.lanes} << ") {\n    ";
  if (by_pointer(access)) {
    whole_vector(access);
    out_ << " = value";
  } else {
    out_ << "vstore" << int{access.lanes} << "(value, 0, p)";
  }
  out_ << ";\n    return;\n  }\n";
  for (int lane = 0; lane + 1 < access.lanes; ++lane) {
    out_ << "  if (count > " << lane << ") p[" << lane << "] = value.s";
    if (cuda_) {
      out_ << '[' << lane << "];\n";
    } else {
      out_ << lane_digits[lane] << ";\n";
    }
  }
}

void ModulePrinter::use_partial_access(const Node& access) {
  const bool loads = access.kind == Kind::load;
  const kir::Space space = m_.storage[access.ref].space;
  const std::size_t start = out_.size();
  out_ << (loads ? "ckw_load_first" : "ckw_store_first");
  if (!cuda_) out_ << space_suffix(space) << (access.aligned ? "_aligned" : "");
  out_ << '_' << to_string(concrete(access.dtype)) << 'x' << int{access.lanes};
  define_once(start, [&](std::string_view name) {
    out_.begin_line();
    out_ << dialect_.function_prefix;
    if (loads) {
      type(access.type());
    } else {
      out_ << "void";
    }
    out_ << ' ' << name << '(' << dialect_.space(space) << (loads ? "const " : "");
    type({access.dtype});
    out_ << "* p, " << dialect_.type(concrete(idx)) << " count, ";
    type({access.dtype, loads ? 1 : access.lanes});
    out_.end_line(loads ? " fill) {" : " value) {");
    if (loads) {
      partial_load(access);
    } else {
      partial_store(access);
    }
    out_ << "}\n";
  });
}

void ModulePrinter::use_float_atomic(const Node& atomic) {
  const auto kind = static_cast<kir::Atomic>(atomic.value);
  const kir::Space space = m_.storage[atomic.ref].space;
  constexpr std::array<std::string_view, 3> names{"add", "min", "max"};
  constexpr std::array<std::string_view, 3> results{"old + value", "old < value || old != old ? old : value",
                                                    "old > value || old != old ? old : value"};
  const std::size_t start = out_.size();
  out_ << "ckw_atomic_" << names.at(static_cast<std::size_t>(kind)) << (cuda_ ? "" : space_suffix(space))
       << '_' << to_string(atomic.dtype);
  define_once(start, [&](std::string_view name) {
    const DType bits_type = integer_type(size_of(atomic.dtype), false);
    const std::string_view real = dialect_.type(atomic.dtype);
    const std::string_view bits = dialect_.type(bits_type);
    out_ << dialect_.function_prefix << real << ' ' << name << '(' << dialect_.space(space) << real << "* p, "
         << real << " value) {\n";
    // The first try is a guess, because a plain read would race with the other threads' writes.
    out_ << "  for (" << bits << " guess = 0;;) {\n    const " << real << " old = ";
    open_bit_cast(bits_type, {atomic.dtype});
    out_ << "guess);\n    const " << bits << " next = ";
    open_bit_cast(atomic.dtype, {bits_type});
    out_ << results.at(static_cast<std::size_t>(kind)) << ");\n";
    out_ << "    const " << bits << " seen = " << dialect_.atomic(kir::Atomic::compare_exchange, bits_type)
         << "((" << dialect_.space(space) << bits << "*)p, guess, next);\n";
    out_ << "    if (seen == guess) return old;\n    guess = seen;\n  }\n}\n";
  });
}

void ModulePrinter::tables() {
  for (const kir::Storage& table : m_.storage) {
    if (!table.live || table.base >= 0 || table.space != kir::Space::table) continue;
    out_.begin_line();
    out_ << dialect_.table_prefix;
    type({table.dtype});
    out_ << ' ' << m_.text(table.name) << '[' << std::max<std::int64_t>(table.size, 1) << "] = {";
    for (std::int64_t i = 0; i < table.size; ++i) {
      if (i > 0) out_ << ", ";
      literal(table.dtype, m_.table_values[table.start + i]);
    }
    out_.end_line(table.size == 0 ? "0};" : "};");
    out_ << '\n';
  }
}

}  // namespace ckw::printing
