// A dot on a CPU. The tile is the cache block; within it, a micro-kernel keeps a block of results in
// registers for the whole depth.
#include <algorithm>

#include "lower/access_patterns.h"
#include "lower/arithmetic.h"
#include "lower/dot_pairs.h"
#include "lower/epilogue.h"
#include "lower/prefetch.h"

namespace ckw::lower {
namespace {

/// The positions of one block along an axis.
using Lines = std::vector<Expr>;
using BlockVisit = std::function<void(const Lines&)>;

/// Covers [0, count) with blocks of `size` lines. A block that hangs over a run-time count repeats its last
/// line, which computes and stores the same results twice. With `evenly`, which costs a second copy of the
/// micro-kernel, some blocks have a line less, so that none is left with so few that it waits on its sums.
void for_each_block(Lowering& l, std::string_view name, Expr count, int size, bool evenly,
                    const BlockVisit& visit) {
  const auto blocks = [&](Expr begin, Expr end, int lines, bool clamped) {
    l.b.for_(name, begin, end, l.b.index(lines), 1, [&](Expr first) {
      Lines positions;
      for (int line = 0; line < lines; ++line) {
        positions.push_back(clamped && line > 0 ? l.b.let(name, min(first + line, count - 1), {.min = 0})
                                                : first + line);
      }
      visit(positions);
    });
  };
  const auto known = static_cast<int>(count.constant().value_or(0));
  if (known > 0) size = even_block(known, size);
  const bool whole = count.facts().multiple_of(size);
  if (whole || size == 1 || (known == 0 && !evenly)) {
    blocks(l.b.index(0), count, size, !whole);
    return;
  }
  const Expr number = (count + (size - 1)) / size;
  const Expr middle = l.b.let("even", max(count - number * (size - 1), 0) * size, {.min = 0});
  blocks(l.b.index(0), middle, size, false);
  blocks(middle, count, size - 1, known == 0);
}

class CpuDot {
 public:
  explicit CpuDot(const Dot& dot)
      : dot_(dot),
        l_(dot.l),
        b_(dot.l.b),
        plan_(dot.l.plan[dot.id].dot),
        lanes_(dot_lanes(dot.l.program.target, dot.type.dtype)),
        rows_(count_along(l_, dot.type, 0)),
        columns_(count_along(l_, dot.type, 1)),
        store_(fused_store(l_, dot.id)) {}

  void outer_products() {
    const Expr columns = padded_columns();
    pairs_ = fold_into_pairs(dot_, columns);
    if (!plan_.panels_first) {
      for_each_block(l_, "row", rows_, plan_.rows, false, [&](const Lines& rows) {
        for_each_panel(columns, [&](const Lines& vectors) { outer_block(rows, vectors); });
      });
      return;
    }
    for_each_panel(columns, [&](const Lines& vectors) {
      const std::optional<PanelPrefetch> ahead =
          vectors.size() > 1 ? PanelPrefetch::after(l_, dot_.id, b_.extract(vectors[0], 0)) : std::nullopt;
      for_each_block(l_, "row", rows_, plan_.rows, vectors.size() > 1,
                     [&](const Lines& rows) { outer_block(rows, vectors, ahead); });
    });
  }

  void inner_products() {
    for_each_block(l_, "col", columns_, plan_.columns, false, [&](const Lines& columns) {
      for_each_block(l_, "row", rows_, plan_.rows, false,
                     [&](const Lines& rows) { inner_block(rows, columns); });
    });
  }

 private:
  /// One for each row and column of a block, row by row.
  using Sums = std::vector<kir::Variable>;

  /// Covers the columns with whole panels, then single vectors, then single elements.
  void for_each_panel(Expr columns, const BlockVisit& visit) const {
    Expr done = b_.index(0);
    for (const int step : {plan_.columns, lanes_, 1}) {
      const Expr end = columns.facts().multiple_of(step) ? columns : columns / step * step;
      if (end == done) continue;
      b_.for_("col", done, end, b_.index(step), 1, [&](Expr first) {
        Lines vectors;
        for (int column = 0; column < step; column += lanes_)
          vectors.push_back(lanes_from(first + column, std::min(step, lanes_)));
        visit(vectors);
      });
      done = end;
    }
  }

  /// Whether b is read from a blocked tensor in vectors that each lie within one block, padding included.
  [[nodiscard]] bool reads_whole_blocks(Id b) const {
    if (!plan_.reads_panels) return false;
    const Id start = start_of_runs(l_.program, l_.program[source_of(l_.program, b).id]);
    return start != none && scalar(l_, start).facts().multiple_of(lanes_);
  }

  /// The columns to compute. If b and the result have room, they are rounded up to whole vectors, and the
  /// excess of an array is set to zero so that it holds nothing slow to compute with.
  Expr padded_columns() {
    const Id b = l_.program[dot_.id].operands[1];
    const bool staged = l_.program[b].kind == Kind::stage;
    if (dot_.type.shape[1] % lanes_ != 0 || columns_.facts().multiple_of(lanes_) ||
        !(staged || reads_whole_blocks(b)))
      return columns_;
    const Expr padded =
        b_.let("columns", (columns_ + (lanes_ - 1)) / lanes_ * lanes_, {.max = dot_.type.shape[1]});
    const Expr zero = b_.constant(dot_.type.dtype, 0);
    b_.for_("col", columns_, padded, b_.index(1), 1, [&](Expr column) {
      if (staged) {
        b_.for_("row", b_.index(0), dot_.depth, b_.index(1), 1, [&](Expr row) {
          b_.store(l_.slots[b].buffer, l_.plan[b].arrangement.index(l_.program[b].type, {row, column}), zero);
        });
      }
      if (dot_.uniform_addend) return;
      b_.for_("row", b_.index(0), rows_, b_.index(1), 1,
              [&](Expr row) { write_piece(l_, dot_.result, {row, column}, zero); });
    });
    return padded;
  }

  template <typename Visit>
  static void for_each_pair(const Lines& rows, const Lines& columns, const Visit& visit) {
    std::size_t index = 0;
    for (const Expr row : rows) {
      for (const Expr column : columns) visit(index++, row, column);
    }
  }

  [[nodiscard]] Expr addend(Expr row, Expr column) const {
    if (dot_.uniform_addend) return b_.splat(dot_.uniform_addend, column.lanes());
    return b_.splat(reads_addend_itself(l_, dot_.id)
                        ? evaluate_operand(l_, dot_.id, 2, position_at(l_, {row, column}))
                        : read_piece(l_, dot_.result, {row, column}),
                    column.lanes());
  }

  /// Adds the products at one position, or one vector of positions, along the depth.
  void accumulate(const Sums& sums, const Lines& rows, const Lines& columns, Expr step,
                  bool paired = false) const {
    std::vector<Expr> right;
    for (const Expr column : columns) right.push_back(dot_.factor(1, step, column));
    auto sum = sums.begin();
    for (const Expr row : rows) {
      const Expr left = dot_.factor(0, row, step);
      for (const Expr value : right) {
        const Expr old = b_.read(*sum);
        b_.assign(*sum, paired ? multiply_add_pairs(left, value, old) : dot_.multiply_add(left, value, old));
        ++sum;
      }
    }
  }

  void finish(Expr row, Expr column, kir::Variable sum) const {
    if (store_ == none) {
      write_piece(l_, dot_.result, {row, column}, b_.read(sum));
      return;
    }
    l_.slots[dot_.id].piece = {.variable = sum};
    const Point position = position_at(l_, {row, column});
    const int slot = l_.program.tensor_of(l_.program[store_]).parameter.spec.rank() + 1;
    store(l_, store_, position, evaluate_operand(l_, store_, slot, position));
  }

  /// With less depth, a request would come too late, and with more, the wait is a small part of the time.
  [[nodiscard]] bool waits_for_results() const {
    const int depth = l_.program[l_.program[dot_.id].operands[0]].type.shape[1];
    return depth >= 32 && depth <= 512;
  }

  void outer_block(const Lines& rows, const Lines& columns,
                   const std::optional<PanelPrefetch>& ahead = {}) const {
    if (store_ != none && columns.size() > 1 && waits_for_results()) {
      // Rows that lie far apart defeat the hardware's prefetcher.
      for (const Expr row : rows)
        prefetch_for_store(l_, store_, position_at(l_, {row, b_.extract(columns[0], 0)}));
    }
    Sums sums;
    for_each_pair(rows, columns, [&](std::size_t, Expr row, Expr column) {
      sums.push_back(b_.variable("sum", addend(row, column)));
    });
    b_.for_("step", b_.index(0), pairs_, b_.index(1), 1,
            [&](Expr step) { accumulate(sums, rows, columns, step, true); });
    b_.for_("step", pairs_ * 2, dot_.depth, b_.index(1), 1, [&](Expr step) {
      if (ahead) ahead->issue(rows[0], step);
      accumulate(sums, rows, columns, step);
    });
    for_each_pair(rows, columns,
                  [&](std::size_t index, Expr row, Expr column) { finish(row, column, sums[index]); });
  }

  [[nodiscard]] Expr add(Expr x, Expr y) const { return arithmetic(b_, Opcode::add, std::array{x, y}); }

  void inner_block(const Lines& rows, const Lines& columns) const {
    Sums vectors;
    for_each_pair(rows, columns, [&](std::size_t, Expr, Expr) {
      vectors.push_back(b_.variable("partial", b_.splat(b_.constant(dot_.type.dtype, 0), lanes_)));
    });
    const Expr whole = dot_.depth.facts().multiple_of(lanes_) ? dot_.depth : dot_.depth / lanes_ * lanes_;
    b_.for_("step", b_.index(0), whole, b_.index(lanes_), 1,
            [&](Expr step) { accumulate(vectors, rows, columns, lanes_from(step, lanes_)); });
    Sums sums;
    for_each_pair(rows, columns, [&](std::size_t index, Expr row, Expr column) {
      Expr sum = b_.read(vectors[index]);
      for (int half = lanes_ / 2; half > 0; half /= 2)
        sum = add(b_.extract(sum, 0, half), b_.extract(sum, half, half));
      sums.push_back(b_.variable("sum", add(sum, addend(row, column))));
    });
    b_.for_("step", whole, dot_.depth, b_.index(1), 1,
            [&](Expr step) { accumulate(sums, rows, columns, step); });
    for_each_pair(rows, columns, [&](std::size_t index, Expr row, Expr column) {
      write_piece(l_, dot_.result, {row, column}, b_.read(sums[index]));
    });
  }

  const Dot& dot_;
  Lowering& l_;
  kir::Builder& b_;
  DotPlan plan_;
  /// How many steps along the depth each take two positions.
  Expr pairs_;
  int lanes_;
  Expr rows_;
  Expr columns_;
  Id store_;
};

}  // namespace

void lower_cpu_dot(const Dot& dot) {
  if (dot.l.plan[dot.id].dot.method == DotMethod::outer_products) {
    CpuDot(dot).outer_products();
  } else {
    CpuDot(dot).inner_products();
  }
}

}  // namespace ckw::lower
