// Finds where threads wait, and wakes none.
//
// The kernel's switch records say exactly how long each wait is. /proc and the
// thread's memory give its stack, once, if it is still waiting when we look.
// The time of waits that we miss goes to the thread's next one of about that
// length which we see.
#ifndef UNSPOOL_PROFILE_OUTSIDE_WAIT_WATCH_H_
#define UNSPOOL_PROFILE_OUTSIDE_WAIT_WATCH_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/outside/perf_record.h"

namespace unspool::profile {

// Its calls add WaitSeen and Waited records to `out`.
class WaitWatch {
 public:
  // Time before `begin_time` does not count.
  WaitWatch(uint64_t period_ns, uint64_t begin_time)
      : period_ns_(period_ns), begin_time_(begin_time) {}

  // For a thread that was there before its events.
  void AddThread(uint32_t process, uint32_t id, uint64_t time);

  // In order of time.
  void Add(const PerfRecord& record, std::vector<PerfRecord>& out);

  // Takes a quarter of a period at most.
  void Look(std::vector<PerfRecord>& out);

  void Finish(uint64_t time, std::vector<PerfRecord>& out);

  // Whether the system has refused to show a thread.
  bool was_refused() const { return was_refused_; }

 private:
  enum class State : uint8_t { kUnknown, kRunning, kBlocked, kPreempted };

  struct Thread {
    uint32_t process = 0;
    State state = State::kRunning;
    bool is_queued = false;
    uint64_t since = 0;
    // When the look at this wait was over, or 0.
    uint64_t seen_at = 0;
    uint64_t preempted_ns = 0;
    // By length, in steps of a factor of √2.
    absl::flat_hash_map<int64_t, uint64_t> unseen_ns = {};
  };

  void Queue(uint32_t id, Thread& thread);
  void LookAt(uint32_t id, Thread& thread, std::vector<PerfRecord>& out);
  void EndWait(uint32_t id, Thread& thread, uint64_t time,
               std::vector<PerfRecord>& out) const;
  void EndThread(uint32_t id, Thread& thread, uint64_t time,
                 std::vector<PerfRecord>& out) const;

  uint64_t period_ns_;
  uint64_t begin_time_;
  bool was_refused_ = false;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  // Those that have begun to wait since they were last looked at.
  std::deque<uint32_t> queue_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_WAIT_WATCH_H_
