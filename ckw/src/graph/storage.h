// Where each stored value lives: in a caller's tensor, in a constant's buffer, or in a slot of the arena,
// which it gives up after its last reader.
#pragma once

#include <map>

#include "ckw/graph/plan.h"
#include "graph/groups.h"
#include "graph/strided.h"

namespace ckw::graph {

/// Turns dims into a plan's expressions.
class Expressions {
 public:
  Expressions(const std::vector<std::string>& names, Where where);

  /// Refuses a name that no input has.
  [[nodiscard]] HostExpr operator()(const Dim& dim);
  [[nodiscard]] PlanTensor tensor(const Strided& strided);

 private:
  std::map<std::string_view, int> numbers_;
  std::map<Dim, HostExpr> known_;
  Where where_;
};

class Storage {
 public:
  /// Fills in the plan's constants and slots. Its ports are there already.
  Storage(const Net& net, const std::vector<Piece>& pieces, Expressions& expressions, Plan& plan);

  [[nodiscard]] PlanTensor tensor(const Strided& strided) const;
  [[nodiscard]] std::string name(int id) const;

 private:
  /// The value whose memory this one has.
  [[nodiscard]] int owner(int id) const { return net_[id].kind == Kind::scatter ? net_[id].inputs[0] : id; }
  void place_constants(const std::vector<Piece>& pieces, Plan& plan);
  void place_scratch(const std::vector<Piece>& pieces, Plan& plan);

  const Net& net_;
  Expressions& expressions_;
  const Plan& plan_;
  /// Of a value's constant or slot.
  std::vector<int> index_;
};

}  // namespace ckw::graph
