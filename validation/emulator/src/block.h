// One block: a fiber for each thread, the scheduler, and the rendezvous behind every collective instruction.
#pragma once

#include <map>
#include <optional>

#include "launch.h"
#include "mbarrier.h"
#include "thread.h"

namespace emu {

// The threads that must execute an instruction together.
struct Team {
  [[nodiscard]] bool has(int thread) const { return ((lanes >> (thread % warp_size)) & 1) != 0; }
  bool operator==(const Team&) const = default;

  int first = 0;
  int size = 0;
  uint32_t lanes = ~0U;
};

struct NamedBarrier {
  uint32_t expected = 0;
  uint32_t arrived = 0;
  Exchange exchange;
  std::vector<Thread*> waiters;
};

struct Warpgroup {
  AsyncQueue wgmmas;
  Clock clock;  // Of its tensor cores.
  Exchange exchange;
  uint32_t registers = 0;  // A thread; 0 until setmaxnreg.
};

class Block {
 public:
  Block(Launch& state, uint32_t index);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() = default;

  void run();

  // The lanes named that exist; a whole warp; a whole warpgroup.
  [[nodiscard]] Team lanes_of(const Thread& thread, uint32_t lanes) const;
  [[nodiscard]] Team warp_of(const Thread& thread) const { return whole(thread, warp_size); }
  [[nodiscard]] Team warpgroup_of(const Thread& thread) const { return whole(thread, warpgroup_size); }

  // Waits for the team to reach this call site. The last to arrive runs `action` on the team's range of
  // threads, for all of them.
  template <typename Collective>
  void meet(Thread& thread, Team team, const char* what, Collective action) {
    if (arrive(thread, team, what)) {
      const std::span<Thread> members = std::span(threads_).subspan(team.first, team.size);
      for (Thread& member : members) {
        if (team.has(member.id)) wake(member);
      }
      action(members);
    }
    suspend(thread, what);
  }
  void sync_block(Thread& thread);
  void sync_lanes(Thread& thread, uint32_t lanes);

  // Leaves the thread until it is woken, which may have happened already.
  static void suspend(Thread& thread, const char* waiting_for);
  void wake(const Thread& thread) { set_runnable(thread, true); }
  void hold(const Thread& thread) { set_runnable(thread, false); }

  [[nodiscard]] int size() const { return static_cast<int>(threads_.size()); }

  void init_mbarrier(Thread& thread, uint64_t address, uint32_t count);
  Mbarrier& mbarrier(Thread& thread, uint64_t address);

  Launch& launch;
  std::array<NamedBarrier, 16> barriers;
  std::array<Warpgroup, max_warpgroups> warpgroups;
  std::vector<Thread*> register_waiters;

 private:
  struct Meeting {
    Team team;
    int missing;
    Stamp first;
  };

  [[nodiscard]] Team whole(const Thread& thread, int count) const;
  bool arrive(Thread& thread, Team team, const char* what);
  void set_runnable(const Thread& thread, bool runnable);
  Thread* take_runnable();
  void start(Thread& thread);
  void synchronise(Team team);
  void check_end();
  [[nodiscard]] std::string name_of(uint16_t agent) const;
  [[nodiscard]] std::string describe_deadlock() const;

  uint32_t index_;
  size_t order_;
  std::array<uint64_t, max_threads / 64> runnable_{};  // By rank.
  std::vector<Meeting> meetings_;
  std::map<uint64_t, Mbarrier> mbarriers_;
  uint16_t agents_;
  std::optional<Fault> fault_;
  std::vector<Thread> threads_;
};

// The thread that is running. The kernel's calls into the emulator carry no context.
extern Thread* running;

// threadIdx.x, blockIdx.x, blockDim.x and gridDim.x, as shim.h reads them.
struct Indices {
  uint32_t thread = 0;
  uint32_t block = 0;
  uint32_t threads = 0;
  uint32_t blocks = 0;
};

}  // namespace emu

extern "C" emu::Indices ckw_emu_indices;
