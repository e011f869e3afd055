// Random work by single threads, between `local` and `assemble`.
#include <bit>
#include <numeric>
#include <utility>

#include "core/carriers.h"
#include "fuzz/generator.h"

namespace ckw::fuzz {

Distribution Generator::dealt(const Shape& shape) {
  Distribution distribution;
  int left = options_.threads;
  for (const int size : shape) {
    const int most = std::gcd(size, left);
    const int threads = distribution.threads.emplace_back(random_.one_in(3) ? random_.divisor(most) : most);
    distribution.run.push_back(random_.divisor(size / threads));
    left /= threads;
  }
  return distribution;
}

void Generator::thread_section() {
  const int threads = options_.threads;
  const Tile whole = any_value();
  const Distribution distribution = dealt(whole.shape());
  const Tile self = w_.thread_id();
  Frame frame{.counters = here().counters,
              .slot = (here().slot * threads) + self,
              .slots = static_cast<int>(here().slots.sizes[0]) * threads,
              .per_thread = true};
  frame.counters.push_back(self);
  frames_.push_back(std::move(frame));
  here().axes.push_back(new_axis(random_.pick({2, 3, 4})));
  const bool small = elements_in(whole.shape()) <= most_elements() * elements_in(distribution.threads);
  if (small) remember(local(whole, distribution));
  statements(random_.between(2, 5));

  const std::optional<Tile> piece = recent(
      [&](const Tile& tile) { return tile.rank() > 0 && elements_in(tile.shape()) * threads <= 1024; });
  frames_.pop_back();
  if (!piece) return;
  Distribution back;
  int left = threads;
  for (const int size : piece->shape()) {
    back.run.push_back(random_.divisor(size));
    left /= back.threads.emplace_back(std::ssize(back.run) == piece->rank() ? left : random_.divisor(left));
  }
  remember(assemble(*piece, back));
}

void Generator::exchange() {
  const int threads = options_.threads;
  const Tile x = any_value();
  const int width = random_.divisor(threads);
  const int choice = random_.below(3);
  if (choice == 0 && std::has_single_bit(static_cast<unsigned>(width))) {
    remember(shuffle_xor(x, random_.below(width)));
  } else if (choice == 1 && x.rank() == 1 && is_pointee_sized(x.dtype())) {
    const int size = x.shape()[0];
    const Tensor array = w_.shared("mailbox", x.dtype(), {threads, size});
    const Span all = w_.span(scoped(w_.index(0)), size);
    w_.store(array, {w_.thread_id(), all}, fill_missing(x, 1));
    w_.barrier();
    remember(w_.load(array, {floor_mod(position(), threads), all}));
    w_.barrier();
  } else {
    remember(shuffle(x, position(), width));
  }
}

}  // namespace ckw::fuzz
