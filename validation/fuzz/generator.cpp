#include "fuzz/generator.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "writer/recorder.h"

namespace ckw::fuzz {
namespace {

/// OpenCL promises 1024 bytes of arguments.
constexpr int most_arguments = 100;
constexpr std::size_t most_frames = 4;
constexpr int most_samples = 3;

WriterOptions random_options(Random& random, bool fixed_threads, const Target& target) {
  const int threads = random.pick({2, 6, 8, 16, 32, 32, 32, 48, 64, 64, 96, 128, 128, 256});
  const bool chosen = random.one_in(2) && !target.cpu;
  const bool per_thread = random.one_in(8) && !fixed_threads;
  return {.threads = fixed_threads || chosen ? threads : 0,
          .scope = per_thread ? Scope::thread : Scope::group};
}

Target varied(Random& random, Target target) {
  const int vector_bytes = random.pick({16, 32, 32, 64});
  if (target.cpu) target.vector_bytes = vector_bytes;
  if (random.one_in(4) && target.language == Language::opencl) target.subgroup_size = 1;
  return target;
}

bool broadcasts_to(const Shape& part, const Shape& whole) {
  return part.size() <= whole.size() && std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                                                   [](int a, int b) { return a == 1 || a == b; });
}

}  // namespace

int elements_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1, std::multiplies());
}

Case generate(const Recipe& recipe, const Target& target) { return Generator(recipe, target).finish(); }

Generator::Generator(const Recipe& recipe, const Target& target)
    : recipe_(recipe),
      random_(recipe.seed, 0),
      fixed_threads_(random_.one_in(5)),
      options_(random_options(random_, fixed_threads_, target)),
      w_("random", varied(random_, target), options_) {}

Case Generator::finish() && {
  declare_grid();
  const int count = random_.pick({1, 3, 5, 6, 6, 7, 8, 8});
  for (int place = 0; place < count; ++place) {
    budget_ = most_arguments / count;
    step(place, [&] { program(place == count - 1); });
  }
  return {.program = here().slot.handle().recorder->program,
          .writer = std::move(w_),
          .arguments = std::move(arguments_),
          .programs = programs_,
          .keys = std::move(keys_)};
}

void Generator::declare_grid() {
  budget_ = most_arguments;
  Frame& frame = here();
  frame.per_thread = frame.diverged = options_.scope == Scope::thread;
  frame.slot = w_.index(0);
  int slots = 1;
  for (std::int64_t& count : samples_) count = random_.one_in(10) ? 0 : random_.between(1, most_samples);
  grid_axes_ = random_.pick({frame.per_thread ? 1 : 0, 1, 1, 1, 2});
  while (frame.axes.size() < grid_axes_) {
    const int size = frame.per_thread ? random_.pick({1, 2, 4, 8}) : random_.pick({1, 3, 4, 8, 12, 16, 32});
    const int typical = size * (grid_axes_ == 1 ? random_.between(2, 3) : 2);
    const bool ragged = frame.axes.empty() && random_.one_in(6);
    const Length length = ragged ? declare_samples(typical) : new_length(typical);
    if (ragged) slots = most_samples;
    const Span span = w_.grid({.extent = length.tile, .size = size, .backwards = random_.one_in(4)});
    const auto blocks = std::max((static_cast<int>(std::ranges::max(length.dim.sizes)) + size - 1) / size, 1);
    frame.slot = (frame.slot * blocks) + (span.origin() / size);
    slots *= blocks;
    frame.axes.push_back({.span = span, .dim = length.dim});
    frame.counters.push_back(span.origin());
  }
  frame.slots = slots;
}

Generator::Length Generator::declare_samples(int typical) {
  const Sizes sizes{random_.between(0, typical), typical - random_.below(2)};
  Argument lengths = random_tensor(random_, u8, {Dim(dynamic(), sizes)}, {});
  lengths.ragged = true;
  const Batch batch = declare_batch(Parameter::Kind::input, lengths);
  const Tile sample = own_sample_.emplace(w_.grid_samples(batch));
  here().slot = sample;
  here().counters.push_back(sample);
  return {.dim = typical, .tile = batch[sample].dim(0)};
}

void Generator::program(bool last) {
  ++programs_;
  may_return_ = last;
  types_.clear();
  while (types_.size() < 3) {
    const bool common = random_.one_in(2);
    types_.push_back(common ? random_.pick({f32, f32, i32, u32, f16})
                            : static_cast<DType>(random_.below(static_cast<int>(idx))));
  }
  const auto enter = [&] {
    const Shape sizes =
        here().per_thread ? Shape{2, 3, 4, 4, 8} : Shape{2, 3, 4, 5, 7, 8, 8, 12, 16, 20, 32, 40};
    for (int i = 0; i < 2; ++i) here().axes.push_back(new_axis(random_.pick(sizes)));
    if (random_.one_in(3)) new_scratch();
    if (random_.one_in(40) && !here().per_thread) step(key_base - 2, [&] { matrix_product(); });
  };
  block(enter, false);
}

void Generator::step(int place, const std::function<void()>& write) {
  const Key key = (key_ * key_base) + place + 1;
  const int now = ++clock_;
  if (recipe_.dropped.contains(key)) return;
  keys_.push_back(key);
  const Key outer_key = std::exchange(key_, key);
  const Random outer_random = std::exchange(random_, Random(recipe_.seed, key));
  write();
  key_ = outer_key;
  random_ = outer_random;
  clock_ = now;
}

void Generator::block(const std::function<void()>& enter, bool diverges) {
  frames_.push_back(here());
  here().diverged = here().diverged || diverges;
  enter();
  statements(frames_.size() == 2 ? random_.between(4, 9) : random_.between(1, 4));
  frames_.pop_back();
}

/// Ends by storing what nothing has used, without which it would be dead.
void Generator::statements(int count) {
  const int first = clock_;
  for (int place = 0; place < count; ++place) step(place, [&] { statement(); });
  if (frames_.size() > 2 && !here().variables.empty()) step(count, [&] { use_variable(); });
  std::vector<Tile> results;
  for (const Value& value : std::views::reverse(here().values)) {
    const bool own = value.born > first || frames_.size() == 2;
    if (own && !used_.contains(value.tile.handle().id) && results.size() < 2) results.push_back(value.tile);
  }
  const std::size_t outer_variables = frames_[frames_.size() - 2].variables.size();
  if (here().variables.size() > outer_variables) results.push_back(here().variables.back());
  for (int place = count + 1; const Tile& result : results) step(place++, [&] { output(result); });
}

void Generator::statement() {
  const bool may_nest = frames_.size() < most_frames;
  const int choice = random_.below(40);
  if (choice < 4) {
    use_variable();
  } else if (choice < 7) {
    use_scratch();
  } else if (choice == 7 && random_.one_in(3)) {
    count_across_groups();
  } else if (choice >= 8 && choice < 12 && may_nest) {
    (this->*random_.pick({&Generator::branch, &Generator::counted_loop, &Generator::span_loop,
                          choice == 8 ? &Generator::while_loop : &Generator::branch}))();
  } else if (choice >= 12 && choice < 18 && fixed_threads_ && !here().diverged && may_nest) {
    here().per_thread ? exchange() : thread_section();
  } else {
    remember(new_value());
  }
}

void Generator::branch() {
  bool diverges = false;
  const auto test = [&] {
    const Tile holds = condition();
    diverges = diverges || holds.scope() == Scope::thread;
    return holds;
  };
  const Body body = [&] {
    block([] {}, diverges);
    const bool uniform = !here().per_thread || options_.scope == Scope::thread;
    if (random_.one_in(6) && may_return_ && uniform) w_.return_();
  };
  ElseChain chain = w_.if_(test(), body);
  if (random_.one_in(6)) {
    // Between the two there may be no effect, so this condition is not drawn as the others are.
    const Tile other = counter() > 1;
    diverges = diverges || other.scope() == Scope::thread;
    chain = std::move(chain).else_if(other, body);
  }
  if (random_.one_in(3)) std::move(chain).else_([&] { step(key_base - 2, body); });
}

void Generator::counted_loop() {
  if (random_.one_in(2)) use_variable();
  const auto bound = [&](int literal) {
    return random_.one_in(2) ? w_.index(literal) : floor_mod(position(), 5) - 1;
  };
  const bool down = random_.one_in(5);
  const Tile begin = bound(down ? 3 : 0);
  const Tile end = bound(down ? 0 : 3);
  const Tile stride = down ? w_.index(-2) : random_.one_in(4) ? max(bound(2), 1) : w_.index(1);
  const bool diverges = (begin + end + stride).scope() == Scope::thread;
  w_.for_(begin, end, stride, [&](const Tile& i) { block([&] { here().counters.push_back(i); }, diverges); });
}

void Generator::span_loop() {
  if (random_.one_in(2)) use_variable();
  const int size = any_size(16);
  const Length length = new_length(size * 2);
  LoopOptions options;
  if (random_.one_in(5)) options.begin = random_.below(size + 1);
  if (random_.one_in(5)) options.stop = position();
  w_.loop(scoped(length.tile), size, options, [&](const Span& span) {
    const auto enter = [&] {
      here().axes.push_back({.span = span, .dim = length.dim});
      here().counters.push_back(span.origin());
    };
    block(enter, here().per_thread);
  });
}

void Generator::while_loop() {
  use_variable();
  const Var left = w_.var("left", scoped(floor_mod(position(), 4)));
  const auto enter = [&] {
    left -= 1;
    here().counters.push_back(left);
  };
  w_.while_([&] { return random_.one_in(2) ? left > 0 : (left > 0) && (condition() || left > 1); },
            [&] { block(enter, here().per_thread); });
}

void Generator::use_variable() {
  if (here().variables.empty() || random_.one_in(6)) {
    const Tile initial = any_value();
    const Operands shape = spans_of(initial.shape());
    const Operand start = random_.one_in(2) ? scoped(w_.constant(initial.dtype(), 0)) : initial;
    here().variables.push_back(random_.one_in(2) ? w_.var("v", initial)
                                                 : w_.var("v", initial.dtype(), shape, start));
    return;
  }
  const Var variable = random_.pick(here().variables);
  const Tile old = variable;
  if (random_.one_in(2)) remember(old);
  const Shape shape = old.shape();
  const int choice = random_.below(6);
  if (choice == 0 && here().per_thread && !shape.empty()) {
    Shape part;
    Operands start;
    for (const int size : shape) {
      part.push_back(random_.one_in(2) ? 1 : size);
      start.emplace_back(floor_mod(scoped(position()), size - part.back() + 1));
    }
    variable.set(start, cast(fitting(part), old.dtype()));
  } else if (choice == 1 && shape.size() == 2 && bit_size(old.dtype()) <= 64) {
    variable.set(cast(multiplied(fitting({shape[0], any_size(16)}, true), old), old.dtype()));
  } else {
    const Tile next = cast(fitting(shape), old.dtype());
    variable.set(choice < 4 ? next : cast(old + next, old.dtype()));
  }
}

Tile Generator::scoped(const Tile& tile) {
  return here().per_thread && tile.scope() == Scope::group ? local(tile) : tile;
}

void Generator::remember(const Tile& tile) {
  // Arithmetic on an idx must not overflow.
  const Tile value = tile.dtype() == idx ? cast(tile, random_.pick({i32, i64, u8, i16})) : tile;
  here().values.push_back({.tile = scoped(value), .born = clock_});
}

/// The draw for each value depends on its age alone, so that dropping another seldom changes the choice.
std::optional<Tile> Generator::recent(const std::function<bool(const Tile&)>& suits) {
  const std::uint64_t draw = random_.next();
  std::optional<Tile> best;
  int best_score = 0;
  for (const Value& value : here().values) {
    const int unused = used_.contains(value.tile.handle().id) ? 0 : 4;
    const int score = value.born + unused + Random(draw, value.born).below(6);
    if (score < best_score || !suits(value.tile)) continue;
    best = value.tile;
    best_score = score;
  }
  if (best) used_.insert(best->handle().id);
  return best;
}

Tile Generator::any_value() {
  const std::optional<Tile> value = recent([](const Tile&) { return true; });
  return value ? *value : loaded(any_shape());
}

Tile Generator::fitting(const Shape& shape, bool exact) {
  const bool turn = random_.one_in(3);
  const auto turned = [&](const Tile& tile) { return turn && tile.rank() > 1; };
  const std::optional<Tile> value = recent([&](const Tile& tile) {
    Shape own = tile.shape();
    if (turned(tile)) std::swap(own.back(), own[own.size() - 2]);
    return exact ? own == shape : broadcasts_to(own, shape);
  });
  if (value && (budget_ <= 0 || !random_.one_in(3))) return turned(*value) ? transpose(*value) : *value;
  Shape own = shape;
  if (!exact && !own.empty() && random_.one_in(3)) own[random_.below(own.size())] = 1;
  return loaded(own);
}

DType Generator::any_type() { return random_.pick(types_); }

}  // namespace ckw::fuzz
