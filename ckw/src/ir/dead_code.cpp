// Dead code: marks from the kernel's effects, so that a cycle of writes that nothing reads goes too.
#include <utility>
#include <vector>

#include "ir/finish.h"

namespace ckw::kir {
namespace {

class Marker {
 public:
  explicit Marker(Module& module)
      : m_(module), last_write_(module.storage.size(), -1), earlier_write_(module.nodes.size(), -1) {
    pending_.reserve(64);
  }

  void run() {
    for (int id = 0; id < std::ssize(m_.nodes); ++id) {
      const Node& node = m_.nodes[id];
      if (node.kind == Kind::store && m_.storage[node.ref].space != Space::global) {
        earlier_write_[id] = std::exchange(last_write_[m_.storage[node.ref].root], id);
      } else if (has_effect(node.kind) && m_.blocks[node.block].root == 0) {
        mark(id);
      }
    }
    while (!pending_.empty()) {
      const int id = pending_.back();
      pending_.pop_back();
      visit(m_.nodes[id]);
    }
  }

 private:
  static bool has_effect(Kind kind) {
    return kind == Kind::store || kind == Kind::atomic || kind == Kind::call || kind == Kind::prefetch ||
           kind == Kind::return_ || kind == Kind::barrier || kind == Kind::print || kind == Kind::raw;
  }

  void mark(int id) {
    if (id >= 0 && !std::exchange(m_.nodes[id].live, true)) pending_.push_back(id);
  }

  void use(int storage) {
    for (; storage >= 0 && !std::exchange(m_.storage[storage].live, true);
         storage = m_.storage[storage].base) {
      mark(m_.storage[storage].declaration);
    }
  }

  void read(int storage) {
    use(storage);
    for (int id = std::exchange(last_write_[m_.storage[storage].root], -1); id >= 0; id = earlier_write_[id])
      mark(id);
  }

  void visit(const Node& node) {
    for (const int id : m_.operands(node)) mark(id);
    if (node.kind >= Kind::load) mark(m_.blocks[node.block].owner);
    switch (node.kind) {
      case Kind::load:
      case Kind::atomic:
      case Kind::address: read(node.ref); break;
      case Kind::store:
      case Kind::prefetch: use(node.ref); break;
      case Kind::while_: mark(static_cast<int>(node.value)); break;
      case Kind::call_function: mark(m_.functions[node.ref].result); break;
      default: break;
    }
  }

  Module& m_;
  std::vector<int> pending_;
  /// For each storage, a list of the stores that wait for something to read it.
  std::vector<int> last_write_;
  std::vector<int> earlier_write_;
};

void sweep(Module& module, Block& block) {
  int* link = &block.first;
  bool has_code = false;
  for (int id = block.first; id >= 0; id = module.nodes[id].next) {
    Node& node = module.nodes[id];
    has_code = has_code || node.live;
    if (!node.live && node.kind != Kind::comment) continue;
    *link = id;
    link = &node.next;
  }
  *link = -1;
  if (!has_code && block.parent >= 0) block.first = -1;
}

}  // namespace

void remove_dead_code(Module& module) {
  Marker(module).run();
  for (Block& block : module.blocks) sweep(module, block);
}

}  // namespace ckw::kir
