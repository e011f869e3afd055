// The interpreter's state while it runs one group.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "fuzz/interpreter.h"

namespace ckw::fuzz {

using tir::Id;
using tir::Kind;
using tir::none;
using Index = tir::PerAxis<int>;

class Machine {
 public:
  Machine(const tir::Program& program, std::vector<Tensors>& parameters);
  void run();

 private:
  using Elements = std::vector<Element>;
  using Threads = std::vector<int>;

  // interpreter.cpp: the grid, control flow, and the values that ops hold.
  /// With an axis of samples, those of the one in `origins_`.
  void run_groups(int first_axis);
  void run_group();
  void run_block(int block, Threads active);
  void run_loop(Id loop, Threads active);
  void run_op(Id id);
  Threads those(const Threads& threads, const std::function<bool()>& test);
  Element floating_value(const tir::Op& op);
  Element host_value(Id id);

  /// The present thread's copy, if each has one.
  Elements& held(Id id);
  Element& slot(Id id, const Index& at);
  const Element& get(Id id, const Index& at = {});
  /// The element of `id` that is broadcast to position `at` of `whole`.
  const Element& broadcast(Id id, const tir::Type& whole, const Index& at);
  std::int64_t scalar(Id id);
  Index counts(const tir::Type& type);
  static void for_each(const Index& counts, const std::function<void(const Index&)>& visit);
  void define(Id id, const std::function<Element(const Index&)>& element);

  // tiles.cpp: the ops on tiles.
  Element element_of(const tir::Op& op, const Index& at);
  Element rearranged(const tir::Op& op, Index at);
  Element from_other_thread(const tir::Op& op, Index at);
  Element product(const tir::Op& dot, const Index& at);
  Elements combine(const tir::Op& op, const Elements& left, const Elements& right);
  std::vector<Elements> prefixes(const tir::Op& op, Index at);
  void reduce(Id id);
  void scan(Id id);
  void assign(const tir::Op& op);

  // accesses.cpp
  struct Place {
    bool known = true;
    std::optional<std::int64_t> flat{};
  };
  /// Null for a sample that does not exist.
  Memory* memory(int declaration);
  Place locate(const tir::Op& op, const Index& at);
  Element load(const tir::Op& op, const Index& at);
  void store(const tir::Op& op);
  void atomic(Id id);

  const tir::Program& program_;
  std::vector<Tensors>& parameters_;
  std::map<int, Memory> shared_;
  /// For each sample that is not the grid's, its number.
  std::map<int, std::int64_t> samples_;
  int threads_;
  /// For each op, a copy for each thread or one for all. A reduce has its further results in `results_`.
  std::vector<std::vector<Elements>> values_;
  std::map<Id, std::vector<Id>> results_;
  std::vector<std::int64_t> origins_;
  std::vector<bool> returned_;
  int thread_ = 0;
  Turn turn_;
};

}  // namespace ckw::fuzz
