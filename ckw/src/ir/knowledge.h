// What the author's requirements say of the values that the host can compute.
#pragma once

#include <utility>
#include <vector>

#include "ir/facts.h"
#include "ir/tile_ir.h"

namespace ckw::tir {

class Knowledge {
 public:
  explicit Knowledge(const Program& program);

  [[nodiscard]] bool empty() const { return program_.required.empty(); }
  /// Of `value / unit`, where that is whole.
  [[nodiscard]] Facts facts(const HostExpr& value, std::int64_t unit = 1) const;
  /// What is known of a scalar op beyond what follows from its operands.
  [[nodiscard]] std::optional<Facts> facts_of_result(Id id) const;
  [[nodiscard]] bool same(const HostExpr& a, const HostExpr& b) const;
  [[nodiscard]] bool at_most(Id value, const Component& limit) const;
  /// The component or earlier argument that a scalar argument equals; else the op itself.
  [[nodiscard]] Id representative(Id argument) const;
  /// For `Kernel::specialisation`.
  [[nodiscard]] double settled_bits() const;

 private:
  /// `factor * core`. Equal leaves are spelled alike. The core of a product is just its leaves, sorted.
  struct Key {
    std::int64_t factor = 1;
    HostExpr core;
    bool is_product = false;

    friend bool operator==(const Key&, const Key&) = default;
  };
  struct Known {
    Key key;
    Facts facts;
  };

  void equate(const HostExpr& a, const HostExpr& b);
  void equate_names();
  void learn(const HostExpr& value, const Facts& facts);
  void bound_factors(const Known& product);
  [[nodiscard]] Key key(HostExpr value) const;

  const Program& program_;
  /// Each leaf that is spelled as another.
  std::vector<std::pair<HostExpr::Step, HostExpr::Step>> aliases_;
  std::vector<std::pair<Id, Id>> equal_;
  /// The first of each is at most the second.
  std::vector<std::pair<Key, Key>> ordered_;
  std::vector<Known> known_;
};

}  // namespace ckw::tir
