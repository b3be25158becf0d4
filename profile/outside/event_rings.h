// perf events on other processes' threads. Each thread has one on each CPU,
// which its new threads and children inherit, and all of a CPU write to one
// ring.
#ifndef UNSPOOL_PROFILE_OUTSIDE_EVENT_RINGS_H_
#define UNSPOOL_PROFILE_OUTSIDE_EVENT_RINGS_H_

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "base/os/file.h"
#include "profile/outside/perf_record.h"

namespace unspool::profile {

struct OutsideConfig {
  uint32_t perf_type = PERF_TYPE_SOFTWARE;
  uint64_t perf_config = PERF_COUNT_SW_TASK_CLOCK;
  uint64_t period_ns = 0;
  bool counts_time = true;
  bool touches_memory = false;
  bool has_kernel = false;
  bool has_waits = false;
  // The samples come from traps, as fast as the program runs into them.
  bool has_traps = false;
};

// The tracepoint of some uprobes, or else a breakpoint.
struct CallTrap {
  uint64_t tracepoint = 0;
  uint64_t address = 0;
};

// As much as the kernel puts in a sample.
inline constexpr uint32_t kSnapshotSize = 65528;

// Calls that return an int give 0 or an errno value.
class EventRings {
 public:
  explicit EventRings(const OutsideConfig& config);
  ~EventRings() { Unmap(); }
  EventRings(const EventRings&) = delete;
  EventRings& operator=(const EventRings&) = delete;

  // Whether we may have such an event at all.
  int Try();
  // As large as the system allows, up to 256 MiB in all.
  int Map();
  size_t ring_size() const { return ring_size_; }

  int Attach(pid_t thread, bool waits_for_exec);
  // Each hit is a sample, until `events` are closed. Reading one gives its
  // count. A breakpoint goes with exec.
  int SetTrap(const CallTrap& trap, pid_t thread,
              std::list<File>& events) const;
  int TryBreakpoint() const;
  // Returns how many records the kernel has had no room for, if it can tell.
  uint64_t Detach();

  // Returns early if a ring is filling up.
  void Wait(int64_t nanoseconds) const;
  // In the order of each ring.
  void Read(std::vector<PerfRecord>& records);

 private:
  struct Ring {
    int cpu = 0;
    // An event of our own, which outlives the others' threads.
    File owner;
    std::span<char> pages;
  };

  perf_event_attr AttributesOf(const CallTrap& trap) const;
  int OpenOnEachCpu(const perf_event_attr& attributes, pid_t thread,
                    std::list<File>& events) const;
  int MapAll();
  void Unmap();

  perf_event_attr attributes_ = {};
  bool has_traps_;
  size_t ring_size_ = 0;
  std::list<Ring> rings_;
  std::list<File> events_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_EVENT_RINGS_H_
