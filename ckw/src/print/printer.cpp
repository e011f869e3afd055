// The file as a whole, and its statements.
#include "print/printer.h"

#include <algorithm>

#include "print/module_printer.h"

namespace ckw {
namespace printing {
namespace {

using kir::Kind;

/// PoCL 7.1 puts barriers into the loops that all work-items run alike, and can then run code twice or out of
/// bounds. It takes no loop behind this test for such a one.
constexpr std::string_view lone_item_test =
    "  if (get_local_id(0) != 0) return;  // Never taken. It keeps PoCL from adding barriers.\n";

/// Intel's CPU runtime 2026.2 takes a negated float to be the same in all work-items once it has crossed a
/// barrier, and its vectoriser can mix up strided accesses. No other device has this extension.
constexpr std::string_view unoptimised_on_intel_cpus =
    "#ifdef cl_intel_vec_len_hint  // Intel's CPU runtime miscompiles groups of threads.\n"
    "#pragma clang optimize off\n#endif\n";

bool is_shared_array(const kir::Storage& storage) {
  return storage.live && storage.base < 0 && storage.space == kir::Space::shared;
}

std::string_view conversion_for(DType dtype, bool cuda) {
  switch (dtype) {
    case f32: return "%.9g";
    case f64: return "%.17g";
    case u32: return "%u";
    case i64: return cuda ? "%lld" : "%ld";
    case u64: return cuda ? "%llu" : "%lu";
    default: return "%d";
  }
}

}  // namespace

ModulePrinter::ModulePrinter(const kir::Module& module)
    : m_(module),
      dialect_(dialect_of(module.target.language)),

      cuda_(module.target.language == Language::cuda),
      out_(1000 + 8 * module.nodes.size()) {}

std::string ModulePrinter::print(std::string_view heading, DType index_type) {
  index_type_ = index_type;
  out_.truncate(0);
  if (definitions_use_index_) {
    definitions_.clear();
    defined_.clear();
  }

  // What goes before the body depends on what the body turns out to use.
  out_.indent(1);
  shared_arrays();
  out_.indent(-1);
  const std::size_t first_statement = out_.size();
  block(0);
  if (!cuda_ && m_.threads == 1 && loops_) out_.insert(first_statement, lone_item_test);
  out_ << "}\n";
  const std::size_t body_size = out_.size();
  preamble();
  tables();
  out_ << definitions_;
  out_.comment(heading);
  signature();

  std::string source;
  source.reserve(out_.size());
  return std::move(source.append(out_.view(body_size)).append(out_.view().substr(0, body_size)));
}

void ModulePrinter::preamble() {
  if (cuda_) {
    if (std::ranges::any_of(m_.storage, &kir::Storage::is_tensor_map))
      out_ << "struct alignas(64) ckw_tensor_map {\n  unsigned long long opaque[16];\n};\n\n";
    if (widest_vector_ == 0) return;
    out_ << "template <typename T, int N>\nstruct alignas(sizeof(T) * N) ckw_vec {\n  T s[N];\n};\n\n";
    return;
  }
  const auto enable = [&](bool needed, std::string_view extension) {
    if (needed) out_ << "#pragma OPENCL EXTENSION " << extension << " : enable\n";
  };
  out_ << "#pragma OPENCL FP_CONTRACT OFF\n";
  enable(m_.uses_f64, "cl_khr_fp64");
  enable(long_atomics_, "cl_khr_int64_base_atomics");
  enable(extended_long_atomics_, "cl_khr_int64_extended_atomics");
  enable(shuffles_, "cl_intel_subgroups");
  if (m_.threads > 1) out_ << unoptimised_on_intel_cpus;
  // Clang warns of every call that passes a vector wider than the CPU's registers.
  if (widest_vector_ > m_.target.vector_bytes) {
    out_ << "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Wpsabi\"\n#endif\n";
  }
  out_ << '\n';
}

void ModulePrinter::parameter_type(const kir::Parameter& parameter) {
  if (parameter.storage < 0) {
    type(m_.nodes[parameter.node].type());
    return;
  }
  const kir::Storage& storage = m_.storage[parameter.storage];
  if (storage.image) {
    out_ << (storage.writable ? "__write_only image2d_t" : "__read_only image2d_t");
  } else if (storage.is_tensor_map) {
    out_ << "const __grid_constant__ ckw_tensor_map";
  } else {
    pointer_type(storage, {storage.dtype});
    if (storage.restricted) out_ << dialect_.restrict_keyword;
  }
}

void ModulePrinter::signature() {
  if (cuda_) {
    out_ << "extern \"C\" __global__ void __launch_bounds__(" << m_.threads + m_.extra_threads
         << (m_.prefers_registers ? ", 1)\n" : ")\n");
  } else {
    out_ << "__kernel __attribute__((reqd_work_group_size(" << m_.threads << ", 1, 1)))";
    if (shuffles_) out_ << " __attribute__((intel_reqd_sub_group_size(" << m_.target.subgroup_size << ")))";
    out_ << '\n';
  }
  const std::size_t start = out_.size();
  out_ << (cuda_ ? "" : "void ") << m_.entry << '(';
  const std::string next_line = '\n' + std::string(std::min<std::size_t>(out_.size() - start, 40), ' ');
  std::size_t line_start = start;
  for (const kir::Parameter& parameter : m_.parameters) {
    const bool first = &parameter == m_.parameters.data();
    if (!first) out_ << ',';
    const std::size_t before = out_.size();
    parameter_type(parameter);
    out_ << ' ' << parameter.name;
    if (first) continue;
    const bool wraps = out_.size() - line_start + 4 > SourceText::columns;
    out_.insert(before, wraps ? std::string_view(next_line) : " ");
    if (wraps) line_start = before + 1;
  }
  out_ << (m_.parameters.empty() && !cuda_ ? "void) {\n" : ") {\n");
}

void ModulePrinter::shared_arrays() {
  int alignment = 0;
  for (const kir::Storage& array : m_.storage) {
    if (is_shared_array(array)) alignment = std::max({alignment, array.alignment, 16});
  }
  if (cuda_ && alignment > 0)
    out_ << "  extern __shared__ __align__(" << alignment << ") unsigned char ckw_shared[];\n";
  for (const kir::Storage& array : m_.storage) {
    if (!is_shared_array(array)) continue;
    const std::string_view element = dialect_.type(concrete(array.dtype));
    out_.begin_line();
    if (!cuda_) {
      out_ << "__local " << element << ' ' << m_.text(array.name) << '['
           << std::max<std::int64_t>(array.size, 1) << "] __attribute__((aligned(" << array.alignment
           << ")))";
    } else {
      out_ << element << "* const " << m_.text(array.name) << " = (" << element << "*)";
      out_ << (array.start == 0 ? "ckw_shared" : "(ckw_shared + " + std::to_string(array.start) + ')');
    }
    out_.end_line(";");
  }
}

void ModulePrinter::block(int id) { statements(m_.blocks[id].first); }

void ModulePrinter::statements(int first) {
  out_.indent(1);
  for (int id = first; id >= 0; id = m_.nodes[id].next) statement(m_.nodes[id]);
  out_.indent(-1);
}

void ModulePrinter::declaration(const Node& node) {
  const kir::Storage& storage = m_.storage[node.ref];
  if (storage.base >= 0) {
    pointer_type(storage, {storage.dtype});
    out_ << ' ' << m_.text(storage.name) << " = ";
    const bool retyped = storage.dtype != m_.storage[storage.base].dtype;
    if (retyped) {
      out_ << '(';
      pointer_type(storage, {storage.dtype});
      out_ << ')';
    }
    address(storage.base, operand(node, 0), retyped ? Binding::unary : Binding::any);
    return;
  }
  type({storage.dtype, storage.is_variable ? static_cast<int>(storage.size) : 1});
  out_ << ' ' << m_.text(storage.name);
  if (node.operand_count > 0) {
    out_ << " = ";
    beside(operand(node, 0), operand(node, 0), i32, Binding::any);
  }
  if (storage.is_variable) return;
  out_ << '[' << std::max<std::int64_t>(storage.size, 1) << ']';
  if (storage.alignment_used) out_ << " __attribute__((aligned(" << storage.alignment << ")))";
  if (storage.zeroed) out_ << " = {0}";
}

void ModulePrinter::branch(const Node& node) {
  out_.begin_line();
  for (const Node* test = &node;;) {
    int then = m_.blocks[test->ref].first;
    int otherwise = test->value < 0 ? -1 : m_.blocks[test->value].first;
    out_ << "if (";
    if (then < 0) {
      std::swap(then, otherwise);
      negated(operand(*test, 0));
    } else {
      expression(operand(*test, 0));
    }
    const Node& only = m_.nodes[then];
    if (test == &node && otherwise < 0 && only.next < 0 && only.kind == Kind::return_) {
      out_.end_line(") return;");
      return;
    }
    out_.end_line(") {");
    statements(then);
    out_.begin_line();
    if (otherwise < 0) break;
    out_ << "} else ";
    test = &m_.nodes[otherwise];
    if (test->kind == Kind::if_ && test->next < 0) continue;
    out_.end_line("{");
    statements(otherwise);
    out_.begin_line();
    break;
  }
  out_.end_line("}");
}

void ModulePrinter::counted_loop(const Node& node) {
  loops_ = true;
  if (node.value != 0) {
    out_.begin_line();
    out_ << "#pragma unroll";
    if (node.value > 0) out_ << ' ' << node.value;
    out_ << '\n';
  }
  const std::string_view counter = m_.text(node.name);
  out_.begin_line();
  out_ << "for (" << dialect_.type(concrete(node.dtype)) << ' ' << counter << " = ";
  expression(operand(node, 0));
  out_ << "; " << counter << " < ";
  expression(operand(node, 1), Binding::additive);
  if (operand(node, 2).facts.within(1, 1)) {
    out_ << "; ++" << counter;
  } else {
    out_ << "; " << counter << " += ";
    expression(operand(node, 2));
  }
  out_.end_line(") {");
  block(node.ref);
  out_.begin_line();
  out_.end_line("}");
}

void ModulePrinter::open_loop(const Node& node) {
  loops_ = true;
  const int first = m_.blocks[node.ref].first;
  const bool test_leads = m_.nodes[first].kind == Kind::break_unless;
  out_.begin_line();
  out_ << "while (";
  if (test_leads) {
    expression(operand(m_.nodes[first], 0));
  } else {
    out_ << "true";
  }
  out_.end_line(") {");
  statements(test_leads ? m_.nodes[first].next : first);
  out_.begin_line();
  out_.end_line("}");
}

void ModulePrinter::print_line(const Node& node) {
  out_.begin_line();
  out_ << "printf(\"";
  for (int i = 0; i <= node.operand_count; ++i) {
    out_.format_text(m_.text(m_.pieces[node.ref + i]));
    if (i < node.operand_count) out_ << conversion_for(concrete(operand(node, i).dtype), cuda_);
  }
  out_ << "\\n\"" << (node.operand_count > 0 ? ", " : "");
  arguments(node);
  // Not wrapped: a break could fall inside the string.
  out_ << ";\n";
}

void ModulePrinter::raw_code(const Node& node) {
  out_.begin_line();
  for (int i = 0; i <= node.operand_count; ++i) {
    std::string_view piece = m_.text(m_.pieces[node.ref + i]);
    if (i == node.operand_count && piece.ends_with('\n')) piece.remove_suffix(1);
    for (const char c : piece) {
      // A line that a backslash continues may be inside a string.
      const bool new_line = c == '\n' && !out_.view().ends_with('\\');
      out_ << c;
      if (new_line) out_.begin_line();
    }
    if (i < node.operand_count) expression(operand(node, i), Binding::primary);
  }
  out_ << '\n';
}

void ModulePrinter::statement(const Node& node) {
  switch (node.kind) {
    case Kind::if_: branch(node); return;
    case Kind::for_: counted_loop(node); return;
    case Kind::while_: open_loop(node); return;
    case Kind::comment: out_.comment(m_.text(node.name)); return;
    case Kind::print: print_line(node); return;
    case Kind::raw: raw_code(node); return;
    default: break;
  }
  out_.begin_line();
  switch (node.kind) {
    case Kind::declare: declaration(node); break;
    case Kind::store: store(node); break;
    case Kind::barrier: out_ << (node.value != 0 ? dialect_.global_barrier : dialect_.barrier); break;
    case Kind::prefetch:
      use_prefetch();
      out_ << '(';
      address(node.ref, operand(node, 0), Binding::any);
      out_ << ')';
      break;
    case Kind::break_unless:
      out_ << "if (";
      negated(operand(node, 0));
      out_ << ") break";
      break;
    case Kind::return_:
      out_ << (node.operand_count > 0 ? "return " : "return");
      if (node.operand_count > 0) argument(operand(node, 0));
      break;
    default:
      if (node.named) {
        out_ << "const ";
        type(node.type(), node.mask_type);
        out_ << ' ' << m_.text(node.name) << " = ";
      }
      definition(node);
  }
  out_.end_line(";");
}

}  // namespace printing

std::string print(const kir::Module& module, std::string_view heading, DType index_type) {
  return printing::ModulePrinter(module).print(heading, index_type);
}

std::pair<std::string, std::string> print_both(const kir::Module& module, std::string_view heading) {
  printing::ModulePrinter printer(module);
  std::string narrow = printer.print(heading, i32);
  return {std::move(narrow), printer.print(heading, i64)};
}

}  // namespace ckw
