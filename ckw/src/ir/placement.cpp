// Placement: which values get a name, and where each is declared.
//
// A pure value is named if it is used twice or would make a line too long, and is declared just before its
// first use, in the innermost block that has all its uses; it is not moved into a loop that it was made
// outside. A load is printed at its use if nothing on the way there could change what it reads.
#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "ir/finish.h"

namespace ckw::kir {
namespace {

/// Estimates, in columns.
constexpr int name_width = 7;
constexpr int line_width = 96;
constexpr int least_worth_naming = 26;
/// A load is not moved past more stores than this, which bounds the search for one that overlaps it.
constexpr int max_stores_passed = 64;

struct Place {
  int uses = 0;
  int width = 0;
  /// The first and the last statement in which it is evaluated, and the block that holds them all.
  int first = -1;
  int last = -1;
  int block = -1;
  /// Of a statement: its place in program order, the place after its body, and the effects before it.
  int position = 0;
  int end = 0;
  int effects = 0;
  /// The next store to the same storage, in program order.
  int next_store = -1;
  /// The constants declared before a statement.
  int first_constant = -1;
  int last_constant = -1;
  /// Whether the last statement goes on evaluating it while it runs.
  bool held = false;
  bool visited = false;
};

class Placer {
 public:
  explicit Placer(Module& module) : m_(module), places_(module.nodes.size()) {}

  void run() {
    order_.reserve(m_.nodes.size() / 2);
    for (int block = 0; block < std::ssize(m_.blocks); ++block) {
      if (m_.blocks[block].parent < 0) number(block);
    }
    link_stores();
    const auto count = static_cast<int>(m_.nodes.size());
    for (int id = count - 1; id >= 0; --id) count_uses(id);
    for (int id = 0; id < count; ++id) fit_line(id);
    for (int id = count - 1; id >= 0; --id) place(id);
    for (const int statement : order_) collect_constants(statement);
    for (Block& block : m_.blocks) relink(block);
  }

 private:
  /// Even a load that could move stays ahead of real work, which its author may have meant to hide its
  /// latency.
  [[nodiscard]] bool holds_back_loads(const Node& statement) const {
    if (statement.kind != Kind::store) return statement.kind != Kind::load && statement.kind != Kind::declare;
    const Storage& storage = m_.storage[m_.storage[statement.ref].root];
    return storage.space != Space::local || storage.escapes;
  }

  void number(int block) {
    for (int id = m_.blocks[block].first; id >= 0; id = m_.nodes[id].next) {
      const Node& node = m_.nodes[id];
      places_[id].position = static_cast<int>(order_.size());
      places_[id].effects = effects_;
      order_.push_back(id);
      if (holds_back_loads(node)) ++effects_;
      if (has_body(node.kind)) number(node.ref);
      if (node.kind == Kind::if_ && node.value >= 0) number(static_cast<int>(node.value));
      places_[id].end = static_cast<int>(order_.size());
    }
  }

  void link_stores() {
    std::vector<int> next(m_.storage.size(), -1);
    for (const int id : std::views::reverse(order_)) {
      const Node& node = m_.nodes[id];
      if (node.kind != Kind::load && node.kind != Kind::store) continue;
      int& following = next[m_.storage[node.ref].root];
      places_[id].next_store = following;
      if (node.kind == Kind::store) following = id;
    }
  }

  [[nodiscard]] const Node& operand(const Node& node, int i) const { return m_.nodes[m_.operand(node, i)]; }

  [[nodiscard]] bool adds_constant(const Node& node) const {
    return node.dtype == idx && node.lanes == 1 && (node.is(Opcode::add) || node.is(Opcode::sub)) &&
           operand(node, 1).kind == Kind::constant;
  }

  [[nodiscard]] bool scales_counter(const Node& node) const {
    return node.is(Opcode::mul) && operand(node, 0).kind == Kind::for_ &&
           operand(node, 1).kind == Kind::constant;
  }

  /// Whether it is a register in all but name, which needs no copy to be used twice.
  [[nodiscard]] bool is_register(const Node& load) const {
    const Storage& storage = m_.storage[load.ref];
    if (storage.space != Space::local || m_.storage[storage.root].escapes) return false;
    return storage.is_variable ||
           (load.lanes == 1 && load.guard == Guard::none && operand(load, 0).kind == Kind::constant);
  }

  /// Whether it reads better repeated than named.
  [[nodiscard]] bool is_cheap(const Node& node) const {
    switch (node.kind) {
      case Kind::splat:
      case Kind::extract:
      case Kind::address: return true;
      case Kind::load: return is_register(node);
      case Kind::bit_cast: return size_of(node.dtype) == 2 && operand(node, 0).kind != Kind::cast;
      default: return scales_counter(node) || (adds_constant(node) && !adds_constant(operand(node, 0)));
    }
  }

  /// Whether a statement evaluates this operand again after it has had an effect.
  static bool holds(const Node& statement, int operand) {
    return statement.kind == Kind::raw || (statement.kind == Kind::for_ && operand > 0);
  }

  void count_uses(int id) {
    Node& node = m_.nodes[id];
    if (!node.live) return;
    const int uses = places_[id].uses;
    if (is_pure(node.kind) || node.kind == Kind::load) {
      node.named = node.name.size > 0 || (uses > 1 && !is_cheap(node));
    } else {
      node.named =
          node.kind == Kind::parameter || node.kind == Kind::for_ || (is_pinned_value(node.kind) && uses > 0);
    }
    // A swizzle prints its vector once for each run of lanes.
    const bool repeated = (uses > 1 && !node.named) || node.kind == Kind::extract ||
                          (node.kind == Kind::splat && m_.target.language == Language::cuda);
    for (int i = 0; i < node.operand_count; ++i)
      places_[m_.operand(node, i)].uses += repeated || holds(node, i) ? 2 : 1;
  }

  [[nodiscard]] int width_as_operand(int id) const {
    return m_.nodes[id].named ? name_width : places_[id].width;
  }

  /// What it adds to its operands.
  [[nodiscard]] static int own_width(const Node& node) {
    const int vector = node.lanes > 1 ? 8 : 0;
    switch (node.kind) {
      case Kind::constant: return is_float(node.dtype) ? 9 : 3;
      case Kind::op: return 2 * node.operand_count + static_cast<int>(op_info(node.opcode).function.size());
      case Kind::splat:
      case Kind::extract: return 4;
      case Kind::ramp:
      case Kind::pack: return 10 + 2 * node.lanes;
      case Kind::load:
      case Kind::store:
        return node.operand_count == 0 ? name_width : 8 + vector + (node.guard == Guard::none ? 0 : 8);
      case Kind::call_function:
      case Kind::call_pure: return 16;
      default: return 8 + vector;
    }
  }

  void fit_line(int id) {
    const Node& node = m_.nodes[id];
    if (!node.live) return;
    int width = own_width(node);
    for (const int child : m_.operands(node)) width += width_as_operand(child);
    // To name the value that a statement gives would only move its text.
    const bool gives = node.kind == Kind::store || node.kind == Kind::declare || node.kind == Kind::return_ ||
                       node.kind == Kind::let;
    const std::span<const int> candidates =
        m_.operands(node).subspan(gives && node.operand_count > 0 ? 1 : 0);
    while (width > line_width && !candidates.empty()) {
      const int widest = std::ranges::max(candidates, {}, [&](int child) { return width_as_operand(child); });
      const int saved = width_as_operand(widest);
      if (saved < (node.kind == Kind::pack ? 2 : 1) * least_worth_naming) break;
      if (m_.nodes[widest].kind == Kind::address) break;
      m_.nodes[widest].named = true;
      width -= saved - name_width;
    }
    places_[id].width = width;
  }

  [[nodiscard]] int common_block(int a, int b) const {
    while (a != b) {
      if (m_.blocks[a].depth < m_.blocks[b].depth) std::swap(a, b);
      a = m_.blocks[a].parent;
      ensure(a >= 0, "a function uses a value from outside it");
    }
    return a;
  }

  /// The statement of `block` that is or contains this one.
  [[nodiscard]] int statement_in(int block, int statement) const {
    while (m_.nodes[statement].block != block) statement = m_.blocks[m_.nodes[statement].block].owner;
    return statement;
  }

  /// The outermost loop around `inner` that lies in `outer`, or -1.
  [[nodiscard]] int loop_between(int outer, int inner) const {
    int loop = -1;
    for (; inner != outer; inner = m_.blocks[inner].parent) {
      const int owner = m_.blocks[inner].owner;
      if (owner < 0) return -1;
      if (m_.nodes[owner].kind != Kind::if_) loop = owner;
    }
    return loop;
  }

  void evaluate_at(int id, int first, int last, int block, bool held) {
    const Node& node = m_.nodes[id];
    if (node.kind == Kind::parameter || node.kind == Kind::for_ || m_.is_literal(node)) return;
    Place& place = places_[id];
    if (place.first < 0 || places_[first].position < places_[place.first].position) place.first = first;
    if (place.last < 0 || places_[last].position > places_[place.last].position) place.last = last;
    place.block = place.block < 0 ? block : common_block(place.block, block);
    place.held = place.held || held;
  }

  /// An index as a base, which is -1 if there is none, and a constant.
  [[nodiscard]] std::pair<int, std::int64_t> split_index(int id) const {
    const Node& node = m_.nodes[id];
    if (node.kind == Kind::constant) return {-1, node.value};
    if (!adds_constant(node) || !node.is(Opcode::add)) return {id, 0};
    return {m_.operand(node, 0), operand(node, 1).value};
  }

  [[nodiscard]] bool may_overlap(const Node& load, const Node& store) const {
    if (load.ref != store.ref || m_.storage[load.ref].is_variable) return true;
    const auto [load_base, from] = split_index(m_.operand(load, 0));
    const auto [store_base, to] = split_index(m_.operand(store, 1));
    return load_base != store_base || (from < to + store.lanes && to < from + load.lanes);
  }

  [[nodiscard]] bool can_wait_for_use(int id) const {
    const Node& load = m_.nodes[id];
    const Place& place = places_[id];
    const Storage& storage = m_.storage[m_.storage[load.ref].root];
    if (!is_register(load) && (place.block != load.block || m_.nodes[place.last].block != load.block))
      return false;
    if (storage.space != Space::local || storage.escapes) return places_[place.last].effects == place.effects;

    int until = place.held ? places_[statement_in(load.block, place.last)].end : places_[place.last].position;
    if (const int loop = loop_between(load.block, m_.nodes[place.last].block); loop >= 0)
      until = places_[loop].end;
    int passed = 0;
    for (int store = place.next_store; store >= 0 && places_[store].position < until;
         store = places_[store].next_store) {
      if (++passed > max_stores_passed || may_overlap(load, m_.nodes[store])) return false;
    }
    return true;
  }

  /// Chooses the block of a pure value, which may give it a name.
  void choose_block(int id) {
    Node& node = m_.nodes[id];
    Place& place = places_[id];
    if (node.kind <= Kind::let) {
      place.block = common_block(place.block, node.block);
    } else if (node.named || !is_cheap(node)) {
      const int loop = loop_between(node.block, place.block);
      if (loop < 0) return;
      node.named = true;
      place.block = m_.nodes[loop].block;
    }
  }

  void place(int id) {
    Node& node = m_.nodes[id];
    Place& place = places_[id];
    if (!node.live || node.kind <= Kind::parameter || m_.is_literal(node)) return;
    if (is_pinned_value(node.kind) && place.block >= 0) {
      ensure(common_block(place.block, node.block) == node.block, "a value is used outside its block");
    }
    if (is_pure(node.kind)) choose_block(id);
    if (node.kind == Kind::load && !node.named) node.named = !can_wait_for_use(id);

    if (!node.named && node.kind <= Kind::load) {
      for (const int child : m_.operands(node))
        evaluate_at(child, place.first, place.last, place.block, place.held);
      return;
    }
    const int statement = is_pure(node.kind) ? statement_in(place.block, place.first) : id;
    place.first = statement;
    for (int i = 0; i < node.operand_count; ++i) {
      evaluate_at(m_.operand(node, i), statement, statement, m_.nodes[statement].block, holds(node, i));
    }
  }

  /// Lists constants in the order of their uses, which unlike their ids is the same under every compiler.
  void collect_constants(int statement) {
    if (m_.nodes[statement].kind == Kind::load && !m_.nodes[statement].named) return;
    stack_.emplace_back(statement, 0);
    while (!stack_.empty()) {
      auto& [id, done] = stack_.back();
      const Node& node = m_.nodes[id];
      if (done < node.operand_count) {
        const int child = m_.operand(node, done++);
        const Node& value = m_.nodes[child];
        const bool unlisted = is_pure(value.kind) || (value.kind == Kind::load && !value.named);
        if (unlisted && !std::exchange(places_[child].visited, true)) stack_.emplace_back(child, 0);
        continue;
      }
      if (is_pure(node.kind) && node.named) {
        Place& anchor = places_[places_[id].first];
        (anchor.last_constant < 0 ? anchor.first_constant : m_.nodes[anchor.last_constant].next) = id;
        anchor.last_constant = id;
      }
      stack_.pop_back();
    }
  }

  void relink(Block& block) {
    int* link = &block.first;
    for (int id = block.first; id >= 0; id = m_.nodes[id].next) {
      Node& node = m_.nodes[id];
      if (node.kind == Kind::load && !node.named) continue;
      if (const Place& place = places_[id]; place.first_constant >= 0) {
        *link = place.first_constant;
        link = &m_.nodes[place.last_constant].next;
      }
      *link = id;
      link = &node.next;
    }
    *link = -1;
  }

  Module& m_;
  std::vector<Place> places_;
  /// The statements, in program order.
  std::vector<int> order_;
  std::vector<std::pair<int, int>> stack_;
  int effects_ = 0;
};

}  // namespace

void place_expressions(Module& module) { Placer(module).run(); }

}  // namespace ckw::kir
