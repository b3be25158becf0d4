// Samples other processes through the kernel. Nothing is loaded into them, and
// they get no signal. A thread of its own empties the rings, since unwinding
// and naming may take longer than they last.
#ifndef UNSPOOL_PROFILE_OUTSIDE_SAMPLER_H_
#define UNSPOOL_PROFILE_OUTSIDE_SAMPLER_H_

#include <sys/types.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "profile/outside/event_rings.h"
#include "profile/outside/wait_watch.h"

namespace unspool::profile {

class OutsideSampler {
 public:
  // `begin_time` is by CLOCK_MONOTONIC, as all records are.
  OutsideSampler(const OutsideConfig& config, uint64_t begin_time);
  ~OutsideSampler() { Stop(); }
  OutsideSampler(const OutsideSampler&) = delete;
  OutsideSampler& operator=(const OutsideSampler&) = delete;

  // Call one of these two, and then Start.

  // For a child that is about to call exec.
  absl::Status FollowExec(pid_t process);
  // With all its threads and descendants.
  absl::Status Attach(pid_t process);

  void Start();
  void Stop();

  // As EventRings has it.
  int SetTrap(const CallTrap& trap, pid_t thread,
              std::list<File>& events) const {
    return rings_.SetTrap(trap, thread, events);
  }

  // Makes the next Take have all that has happened so far.
  void CatchUp();

  // What has come since the last call, in order of time.
  std::vector<PerfRecord> Take();

  // Those that Attach found.
  const std::set<pid_t>& attached() const { return attached_; }

  // After Stop.
  uint64_t lost_count() const {
    return std::max(reported_losses_, counted_losses_) + dropped_;
  }
  uint64_t missed_threads() const { return missed_threads_; }
  bool could_not_see_waits() const { return waits_ && waits_->was_refused(); }

 private:
  absl::Status MapRings();
  // Returns whether it found a thread that it did not know.
  absl::StatusOr<bool> AttachNewThreads(pid_t root, std::set<pid_t>& known);
  void Drain(uint64_t until);
  void Deliver(std::vector<PerfRecord> records);

  OutsideConfig config_;
  EventRings rings_;
  std::optional<WaitWatch> waits_;
  std::set<pid_t> attached_;
  // Read from the rings, but perhaps later than some that are still in them.
  std::vector<PerfRecord> unsorted_;
  uint64_t reported_losses_ = 0;
  uint64_t counted_losses_ = 0;
  uint64_t dropped_ = 0;
  uint64_t missed_threads_ = 0;

  std::atomic<bool> is_stopping_ = false;
  std::thread reader_;
  // For reading the rings, once that thread runs.
  std::mutex reading_;
  // For the two below.
  std::mutex mutex_;
  std::vector<PerfRecord> ready_;
  size_t ready_bytes_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_SAMPLER_H_
