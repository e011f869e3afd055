// Records comments, device printing and raw code.
#include <charconv>

#include "writer/call.h"

namespace ckw {
namespace {

using detail::Call;
using tir::Id;
using tir::Kind;

tir::Text split_at_braces(std::string_view text) {
  tir::Text result;
  for (std::size_t found = text.find("{}"); found != std::string_view::npos; found = text.find("{}")) {
    result.pieces.emplace_back(text.substr(0, found));
    result.slots.push_back(static_cast<int>(result.slots.size()));
    text.remove_prefix(found + 2);
  }
  result.pieces.emplace_back(text);
  return result;
}

tir::Text split_at_dollars(const Call& call, std::string_view text, std::size_t operands) {
  tir::Text result{.pieces = {""}};
  for (std::size_t found = text.find('$'); found != std::string_view::npos; found = text.find('$')) {
    result.pieces.back() += text.substr(0, found);
    text.remove_prefix(found + 1);
    if (text.starts_with('$')) {
      result.pieces.back() += '$';
      text.remove_prefix(1);
      continue;
    }
    std::size_t slot = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), slot);
    if (error != std::errc() || slot >= operands) {
      call.fail("a '$' must be followed by another or by a number below {}, the count of operands.",
                operands);
    }
    result.slots.push_back(static_cast<int>(slot));
    result.pieces.emplace_back();
    text.remove_prefix(end - text.data());
  }
  result.pieces.back() += text;
  return result;
}

}  // namespace

void KernelWriter::comment(std::string_view text, Where where) {
  Call("comment", recorder(where), where)
      .add({.kind = Kind::comment, .attribute = tir::Text{.pieces = {std::string(text)}}});
}

void KernelWriter::print(std::string_view text, const Operands& values, Where where) {
  Call call("print", recorder(where), where);
  tir::Text line = split_at_braces(text);
  if (line.slots.size() != values.size()) {
    call.fail("the text has {} places marked {{}}, for {} values.", line.slots.size(), values.size());
  }
  std::vector<Id> operands;
  operands.reserve(values.size());
  for (const Operand& value : values) {
    const Id id = call.value(value);
    operands.push_back(call.cast(id, compute_type(call.dtype(id))));
  }
  tir::Type type = call.broadcast(idx, operands);
  if (type.single() && (call.recorder().diverged() || call.program().options.scope == Scope::thread)) {
    type.scope = Scope::thread;
  }
  call.add(
      {.kind = Kind::print, .type = type, .operands = std::move(operands), .attribute = std::move(line)});
}

void KernelWriter::raw(const RawCode& code, const Operands& values, const std::vector<Var>& variables,
                       Where where) {
  Call call("raw", recorder(where), where);
  const bool cuda = target().language == Language::cuda;
  const std::string& text = cuda ? code.cuda : code.opencl;
  if (text.empty())
    call.fail("there is no {} text, which {} needs.", cuda ? "CUDA" : "OpenCL", target().name);
  std::vector<Id> operands;
  operands.reserve(values.size() + variables.size());
  for (const Operand& value : values) operands.push_back(call.value(value));
  for (const Var& variable : variables) operands.push_back(call.use(variable.handle()));
  tir::Text pieces = split_at_dollars(call, text, operands.size());
  call.add({.kind = Kind::raw,
            .type = {.scope = Scope::thread},
            .operands = std::move(operands),
            .attribute = std::move(pieces)});
}

}  // namespace ckw
