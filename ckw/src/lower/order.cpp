#include "lower/order.h"

#include <algorithm>

namespace ckw::lower {
namespace {

using tir::Id;

constexpr int unvisited = -2;
constexpr int entered = -1;

/// Pushes what `id` needs, so that its first operand comes off the stack first.
void push_needs(const tir::Program& program, Id id, std::vector<Id>& stack) {
  const tir::Op& op = program[id];
  for (const int block : op.blocks) {
    stack.insert(stack.end(), program.blocks[block].yields.rbegin(), program.blocks[block].yields.rend());
  }
  stack.insert(stack.end(), op.type.bounds.rend() - op.type.rank, op.type.bounds.rend());
  stack.insert(stack.end(), op.operands.rbegin(), op.operands.rend());
}

/// Numbers each op after all that it needs. The stack is explicit because chains of ops can be very long.
std::vector<int> rank_ops(const tir::Program& program) {
  std::vector<int> ranks(program.ops.size(), unvisited);
  std::vector<Id> stack;
  int next = 0;
  program.walk([&](Id root) {
    if (!tir::has_effect(program[root].kind)) return;
    for (stack.push_back(root); !stack.empty();) {
      const Id id = stack.back();
      if (id != tir::none && ranks[id] == unvisited) {
        ranks[id] = entered;
        push_needs(program, id, stack);
        continue;
      }
      if (id != tir::none && ranks[id] == entered) ranks[id] = next++;
      stack.pop_back();
    }
  });
  return ranks;
}

}  // namespace

void order_ops(tir::Program& program) {
  const std::vector<int> ranks = rank_ops(program);
  for (tir::Block& block : program.blocks) {
    std::erase_if(block.ops, [&](Id id) { return ranks[id] == unvisited; });
    for (auto first = block.ops.begin(); first != block.ops.end();) {
      const auto last =
          std::find_if(first, block.ops.end(), [&](Id id) { return tir::has_effect(program[id].kind); });
      std::sort(first, last, [&](Id a, Id b) { return ranks[a] < ranks[b]; });
      first = last == block.ops.end() ? last : last + 1;
    }
  }
}

}  // namespace ckw::lower
