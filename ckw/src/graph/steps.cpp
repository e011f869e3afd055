#include "graph/steps.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/checksum.h"
#include "core/fail.h"
#include "core/identifiers.h"
#include "graph/kernels.h"

namespace ckw::graph {
namespace {

/// All that writing a piece needs. Tunables share it.
struct Fused {
  Fused(Net arranged, Target wanted, const PlanOptions& options)
      : net(std::move(arranged)),
        target(std::move(wanted)),
        dot(options.dot),
        grouping(form_groups(net, target, options.fuse)) {
    inline_groups(grouping);
    merge_groups(grouping);
    pieces = pieces_of(grouping);
  }

  [[nodiscard]] bool is_empty(const Piece& piece) const {
    return std::ranges::all_of(piece.stores, [&](int id) { return product(net[id].shape) == 0; });
  }

  Kernel write(const Piece& piece, const std::string& entry, const Chooser& choose,
               std::vector<Passed>* passed = nullptr) const {
    KernelWriter w(entry, target);
    Evaluator evaluator(w, grouping, piece);
    const Writing writing{w, grouping, piece, evaluator, dot, choose};
    piece.group->shape == Group::Shape::anchored ? write_anchored(writing) : write_sweep(writing);
    if (passed != nullptr) *passed = evaluator.arguments().passed();
    return w.finish();
  }

  Net net;
  Target target;
  DotOptions dot;
  Grouping grouping;
  std::vector<Piece> pieces;
};

/// Whether two kernels with one source also take the same launches.
bool same_contract(const Kernel& a, const Kernel& b) {
  return a.groups == b.groups && a.index_bounds == b.index_bounds &&
         std::ranges::equal(a.parameters, b.parameters, {}, &Parameter::spec, &Parameter::spec) &&
         std::ranges::equal(a.arguments, b.arguments, {}, &Argument::value, &Argument::value) &&
         std::ranges::equal(a.arguments, b.arguments, {}, &Argument::map, &Argument::map) &&
         std::ranges::equal(a.assumptions, b.assumptions, {}, &Assumption::holds, &Assumption::holds);
}

Dim arithmetic_of(const Net& net, const Primitive& primitive) {
  const auto shape = [&](int input) -> const Dims& { return net[primitive.inputs[input]].shape; };
  const auto after_first = [](const Dims& dims) { return product({dims.begin() + 1, dims.end()}); };
  const Dim results = product(primitive.shape);
  switch (primitive.kind) {
    case Kind::map: return primitive.function->cost > 0 ? results : 0;
    case Kind::reduce:
    case Kind::cumsum: return product(shape(0));
    case Kind::matmul: return results * shape(0).back() * 2;
    case Kind::conv:
      return results * (primitive.attributes.contains("winograd") ? shape(1)[1] * 9 : after_first(shape(1))) *
             2;
    case Kind::conv_transpose: return product(shape(0)) * after_first(shape(1)) * 2;
    case Kind::pool: return results * product(Settings(primitive.attributes).dims("size"));
    case Kind::attention: return (results + product(shape(0))) * shape(1)[2] * 2;
    default: return 0;
  }
}

class StepWriter {
 public:
  StepWriter(const detail::State& graph, std::shared_ptr<const Fused> fused, const PlanOptions& options,
             Expressions& expressions, Plan& plan)
      : graph_(graph),
        fused_(std::move(fused)),
        net_(fused_->net),
        options_(options),
        expressions_(expressions),
        plan_(plan),
        storage_(net_, fused_->pieces, expressions, plan) {}

  void add(const Piece& piece, Where where) {
    if (fused_->is_empty(piece)) return;
    std::set<int> nodes;
    for (const int id : piece.computed) {
      const std::vector<int>& origins = net_[id].origins;
      // A number, such as the count of a mean, may be shared by nodes all over the graph.
      if (!is_free(net_[id]) || origins.size() == 1) nodes.insert(origins.begin(), origins.end());
    }
    Step step;
    for (const int node : nodes) step.nodes.push_back(label(node));
    try {
      write(piece, entry_name(piece), step);
    } catch (const Error& error) {
      fail(error.kind(), where, "in the kernel for {}: {}", fmt::join(step.nodes, ", "), message_of(error));
    }
    describe_work(piece, step);
    (net_[piece.group->root].constant ? plan_.setup : plan_.steps).push_back(std::move(step));
  }

 private:
  [[nodiscard]] std::string label(int number) const {
    const detail::State::NodeRecord& node = graph_.nodes[number];
    const std::string& name = graph_.net[node.outputs[0]].name;
    return name.empty() ? fmt::format("{} #{}", node.op, number) : fmt::format("{} = {}", name, node.op);
  }

  /// From the first few operators, so that equal layers have equal names.
  [[nodiscard]] std::string entry_name(const Piece& piece) const {
    constexpr std::size_t most_words = 4;
    std::vector<std::string_view> words;
    for (const int id : piece.computed) {
      const Primitive& primitive = net_[id];
      if (primitive.kind < Kind::map || is_strided_view(primitive.kind) || words.size() == most_words)
        continue;
      std::string_view word =
          primitive.origins.empty() ? primitive.op : graph_.nodes[primitive.origins[0]].op;
      if (primitive.kind == Kind::attention) word = "attention";
      if (primitive.kind == Kind::winograd_weights) word = "winograd_weights";
      if (std::ranges::count(words, word) == 0) words.push_back(word);
    }
    // A user's function may have any name.
    std::string name;
    append_identifier(name, fmt::format("fused {}", fmt::join(words, " ")));
    return name;
  }

  [[nodiscard]] std::string tuning_key(const Piece& piece, const std::string& entry) const {
    const Primitive& anchor = net_[piece.group->root];
    std::string key = entry;
    for (const int id : anchor.inputs) {
      key += fmt::format(" {}@{}{}", describe(net_[id]), fmt::join(net_[id].format.order, ""),
                         net_[id].format.blocks.empty() ? "" : "p");
    }
    for (const auto& [name, attribute] : anchor.attributes) {
      const auto* list = std::get_if<Dims>(&attribute.value);
      const auto* text = std::get_if<std::string>(&attribute.value);
      if (list != nullptr && !list->empty()) key += fmt::format(" {}={}", name, to_string(*list));
      if (text != nullptr) key += fmt::format(" {}={}", name, *text);
    }
    return fmt::format("{} -> {}{}", key, describe(anchor), options_.dot.allow_tf32 ? " tf32" : "");
  }

  void write(const Piece& piece, const std::string& entry, Step& step) {
    const Primitive& root = net_[piece.group->root];
    const bool tunable =
        !root.constant && (root.kind == Kind::matmul || root.kind == Kind::conv ||
                           root.kind == Kind::conv_transpose || root.kind == Kind::attention);
    const std::string key = tunable ? tuning_key(piece, entry) : "";
    const std::optional<Config> config = tunable && options_.tuned ? options_.tuned(key) : std::nullopt;
    Chooser choose = config ? choose_from(*config) : Chooser();
    std::vector<Passed> passed;
    Kernel kernel;
    try {
      kernel = fused_->write(piece, entry, choose, &passed);
    } catch (const Error& error) {
      // The key does not cover the whole epilogue, so a stored config may be too large for this one.
      if (!config || error.kind() != ErrorKind::does_not_fit) throw;
      choose = {};
      kernel = fused_->write(piece, entry, choose, &passed);
    }
    step.kernel =
        number_of(kernel, [&](const std::string& name) { return fused_->write(piece, name, choose); });
    for (const Passed& argument : passed) {
      const auto* tensor = std::get_if<Strided>(&argument);
      step.arguments.push_back(tensor != nullptr
                                   ? Step::Argument{.tensor = storage_.tensor(*tensor)}
                                   : Step::Argument{.scalar = expressions_(std::get<Dim>(argument))});
    }
    if (tunable && options_.list_tunables) list_tunable(piece, entry, key, step.kernel);
  }

  void list_tunable(const Piece& piece, const std::string& entry, const std::string& key, int kernel) {
    const auto [found, is_new] = tunable_of_.try_emplace({key, kernel}, -1);
    if (is_new) {
      Tunable tunable = make_tunable(key, [fused = fused_, &piece, entry](const Chooser& choose) {
        return fused->write(piece, entry, choose);
      });
      if (tunable.space.values.empty()) return;
      found->second = static_cast<int>(plan_.tunables.size());
      plan_.tunables.push_back({.tunable = std::move(tunable)});
    }
    if (found->second >= 0)
      plan_.tunables[found->second].steps.push_back(static_cast<int>(plan_.steps.size()));
  }

  /// A new kernel is written again under a name of its own. That name follows from its source alone, so other
  /// plans find it in the cache.
  int number_of(const Kernel& kernel, const std::function<Kernel(const std::string&)>& write_as) {
    std::vector<int>& alike = by_source_[kernel.source];
    for (const int number : alike) {
      if (same_contract(plan_.kernels[number], kernel)) return number;
    }
    if (plan_.kernels.size() == max_plan_kernels)
      fail(Where::current(), "the graph needs more than max_plan_kernels, {}, kernels.", max_plan_kernels);
    std::string name = fmt::format("{}_{:.6}", kernel.entry, Checksum().add(kernel.source).text());
    if (const int earlier = entries_[name]++; earlier > 0) name += fmt::format("_{}", earlier);
    plan_.kernels.push_back(write_as(name));
    return alike.emplace_back(static_cast<int>(plan_.kernels.size()) - 1);
  }

  void describe_work(const Piece& piece, Step& step) {
    const auto total = [&](const std::map<Dim, int>& counts) {
      HostExpr sum = HostExpr::constant(0);
      for (const auto& [amount, count] : counts)
        sum = HostExpr::binary(HostExpr::Op::add, sum, expressions_(amount * count));
      return sum;
    };
    std::map<Dim, int> operations;
    for (const int id : piece.computed) ++operations[arithmetic_of(net_, net_[id])];
    std::map<Dim, int> bytes;
    for (const int id : piece.stores) ++bytes[dense_bytes(net_[id])];
    for (const int id : piece.loads) {
      // Of a table, only the rows that are picked count.
      const auto picks = std::ranges::find_if(piece.computed, [&](int user) {
        if (net_[user].kind != Kind::gather && net_[user].kind != Kind::slice) return false;
        const Primitive& table = net_[net_[user].inputs[0]];
        return net_[user].inputs[0] == id || (table.kind == Kind::transpose && table.inputs[0] == id);
      });
      ++bytes[dense_bytes(net_[picks == piece.computed.end() ? id : *picks])];
      if (fused_->grouping.home[id] >= 0 && !net_[id].constant)
        step.reasons.push_back(
            fmt::format("{} is stored, as {}.", storage_.name(id), why_apart(fused_->grouping, piece, id)));
    }
    step.flops = total(operations);
    step.bytes = total(bytes);
  }

  const detail::State& graph_;
  std::shared_ptr<const Fused> fused_;
  const Net& net_;
  const PlanOptions& options_;
  Expressions& expressions_;
  Plan& plan_;
  Storage storage_;
  std::unordered_map<std::string, std::vector<int>> by_source_;
  std::map<std::string, int> entries_;
  std::map<std::pair<std::string, int>, int> tunable_of_;
};

}  // namespace

void write_steps(const detail::State& graph, Net net, const PlanOptions& options, Expressions& expressions,
                 Plan& plan, Where where) {
  const auto fused = std::make_shared<const Fused>(std::move(net), plan.target, options);
  StepWriter steps(graph, fused, options, expressions, plan);
  for (const Piece& piece : fused->pieces) steps.add(piece, where);
}

}  // namespace ckw::graph
