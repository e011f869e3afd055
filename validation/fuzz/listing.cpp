#include "fuzz/listing.h"

#include <fmt/format.h>

#include <array>

#include "lower/order.h"

namespace ckw::fuzz {
namespace {

using tir::Id;

// In the order of tir::Kind.
constexpr std::array kinds{
    "constant", "argument", "component", "thread_id", "group_id", "grid_origin", "parameter", "span",
    "index",    "table",    "map",       "cast",      "bit_cast", "broadcast",   "axes",      "slice",
    "pad",      "reduce",   "result",    "scan",      "dot",      "local",       "assemble",  "shuffle",
    "load",     "read",     "stage",     "store",     "atomic",   "var",         "assign",    "loop",
    "while",    "if",       "return",    "barrier",   "sample",   "comment",     "print",     "raw"};
static_assert(kinds.size() == static_cast<std::size_t>(tir::Kind::raw) + 1);

std::string tensor_text(const Case& written, int declaration) {
  const tir::Declaration& tensor = written.program.declarations[declaration];
  if (tensor.shared()) return tensor.parameter.name;
  const Argument& argument = written.arguments[tensor.position];
  if (!argument.fixed.empty())
    return fmt::format("{}({})", tensor.parameter.name, fmt::join(argument.fixed, " or "));
  return fmt::format("{}({} or {})", tensor.parameter.name, to_string(argument.descs[0]),
                     to_string(argument.descs[1]));
}

std::string attribute_text(const Case& written, const tir::Op& op) {
  const tir::Attribute* attribute = &op.attribute;
  if (op.kind == tir::Kind::argument) return tensor_text(written, op.get<int>());
  if (const auto* number = std::get_if<int>(attribute)) return std::to_string(*number);
  if (const auto* number = std::get_if<Number>(attribute)) return to_string(*number);
  if (const auto* opcode = std::get_if<Opcode>(attribute)) return std::string(op_info(*opcode).name);
  if (const auto* axes = std::get_if<tir::PerAxis<int>>(attribute))
    return fmt::format("{}", fmt::join(*axes, " "));
  if (const auto* component = std::get_if<tir::Component>(attribute))
    return tensor_text(written, component->tensor);
  if (const auto* cast = std::get_if<CastOptions>(attribute))
    return fmt::format("rounding {}, saturate {}", static_cast<int>(cast->rounding), cast->saturate);
  if (const auto* dealt = std::get_if<Distribution>(attribute))
    return fmt::format("threads {}, run {}", fmt::join(dealt->threads, " "), fmt::join(dealt->run, " "));
  const auto* access = std::get_if<tir::Access>(attribute);
  if (access == nullptr) return "";
  return fmt::format("{}, borders {} {}, atomic {}", tensor_text(written, access->tensor),
                     static_cast<int>(access->border[0]), static_cast<int>(access->border[1]),
                     static_cast<int>(access->atomic));
}

std::string names(const Case& written, std::span<const Id> ids) {
  std::vector<std::string> texts;
  for (const Id id : ids) {
    if (id == tir::none) {
      texts.emplace_back("-");
    } else if (const tir::Op& op = written.program[id]; op.kind == tir::Kind::constant) {
      texts.push_back(attribute_text(written, op));
    } else if (tir::is_floating(op.kind)) {
      texts.push_back(fmt::format("<{} {}>", kinds[static_cast<int>(op.kind)], attribute_text(written, op)));
    } else {
      texts.push_back(fmt::format("%{}", id));
    }
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

void list_block(const Case& written, const tir::Block& block, const std::string& indent, std::string& text) {
  if (!block.parameters.empty())
    text += fmt::format("{}takes {}\n", indent, names(written, block.parameters));
  for (const Id id : block.ops) {
    const tir::Op& op = written.program[id];
    const std::string bounds = names(written, std::span(op.type.bounds).first(op.type.rank));
    text += fmt::format("{}%{}: {}{} = {}({}) {}\n", indent, id, to_string(op.type),
                        op.type.bounded() ? " up to " + bounds : "", kinds[static_cast<int>(op.kind)],
                        names(written, op.operands), attribute_text(written, op));
    for (const int inner : op.blocks) {
      if (inner != op.blocks[0]) text += indent + "and\n";
      list_block(written, written.program.blocks[inner], indent + "  ", text);
    }
  }
  if (!block.yields.empty()) text += fmt::format("{}gives {}\n", indent, names(written, block.yields));
}

}  // namespace

std::string listing(Case written) {
  lower::order_ops(written.program);
  std::string text = fmt::format("threads: {}\n", written.program.options.threads);
  for (const tir::GridAxis& axis : written.program.grid)
    text += fmt::format("grid: {} in blocks of {}\n", names(written, {&axis.extent, 1}), axis.size);
  list_block(written, written.program.blocks[0], "", text);
  return text;
}

}  // namespace ckw::fuzz
