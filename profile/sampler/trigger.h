// What interrupts one thread: a perf event, or a POSIX timer. Signal-safe.
//
// Neither keeps a descriptor, which the program might close or run out of. A
// perf event lives on through its mapping, which fork and exec both drop.
#ifndef UNSPOOL_PROFILE_SAMPLER_TRIGGER_H_
#define UNSPOOL_PROFILE_SAMPLER_TRIGGER_H_

#include <linux/perf_event.h>

#include <cstdint>
#include <ctime>

#include "base/signals.h"
#include "profile/sampler/config.h"

namespace unspool::profile {

// Programs use SIGPROF themselves, and thread pools block it.
inline constexpr int kSampleSignal = kUnblockableSignal;

// Makes `handler` that of kSampleSignal, and returns the action that it
// replaced.
Action HandleSampleSignal(Handler handler);

class Trigger {
 public:
  struct Firing {
    // Nanoseconds or events since the last. 0 if the signal stands for nothing.
    uint64_t weight = 0;
    // What the event touched, if the kernel says.
    uint64_t address = 0;
  };

  // Returns 0 or an errno value, and then leaves the trigger as it was.
  int Start(const Config& config, Source source, uint32_t thread,
            uint64_t period_ns);
  void Stop();

  // The handler calls these first and last. What happens in between is not the
  // program's doing and triggers nothing, so a slow handler cannot starve it.
  Firing BeginSample();
  void EndSample(const Config& config, uint64_t period_ns);

 private:
  int StartEvent(const Config& config, uint64_t period_ns);
  int StartTimer(Source source, uint64_t period_ns);
  void Arm(uint64_t period_ns);

  uint32_t thread_ = 0;
  uint64_t period_ns_ = 0;
  perf_event_mmap_page* header_ = nullptr;
  bool was_sandboxed_ = false;
  int timer_ = -1;
  clockid_t clock_ = 0;
  int64_t armed_at_ns_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_SAMPLER_TRIGGER_H_
