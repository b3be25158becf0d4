// What interrupts one thread, a perf event or a POSIX timer, and what each
// interruption weighs. Signal-safe.
#ifndef UNSPOOL_PROFILE_INSIDE_TRIGGER_H_
#define UNSPOOL_PROFILE_INSIDE_TRIGGER_H_

#include <cstdint>
#include <ctime>
#include <optional>

#include "base/os/signals.h"
#include "profile/inside/config.h"
#include "profile/inside/perf_event.h"

namespace unspool::profile {

// Programs use SIGPROF themselves, and thread pools block it.
inline constexpr int kSampleSignal = kUnblockableSignal;

// The calls that start or change it need the program's signals blocked.
class Trigger {
 public:
  struct Firing {
    // What the event touched, if the kernel says.
    uint64_t address = 0;
  };

  // A trigger for time first fires after `delay_ns`. Returns 0 or an errno
  // value.
  int Start(const Config& config, Source source, uint32_t thread,
            uint64_t period_ns, uint64_t delay_ns);
  void Stop();

  bool is_started() const { return event_.is_open() || timer_ >= 0; }
  bool is_timer() const { return timer_ >= 0; }
  // Whether the event has fired, and the handler has not yet run for it.
  bool is_unanswered() const { return event_.has_records(); }

  // The handler calls this first. Empty if the signal stands for nothing.
  std::optional<Firing> BeginSample();

  // What the thread has spent since BeginSample, in nanoseconds of CPU time.
  uint64_t CostOfSample() const;

  // The handler calls this last, with the period from now on. What happened
  // since BeginSample is not the program's doing: it weighs nothing and
  // triggers nothing. Returns the sample's weight, in nanoseconds or events.
  uint64_t EndSample(uint64_t period_ns);

 private:
  bool counts_time() const { return config_->counts_time != 0; }
  int StartEvent(uint64_t period_ns);
  int StartTimer(Source source, uint64_t period_ns);
  void Arm(uint64_t period_ns);
  std::optional<Firing> BeginEventSample();
  // Returns how long the program will run until the next sample.
  uint64_t ContinueEvent(uint64_t period_ns);

  const Config* config_ = nullptr;
  uint32_t thread_ = 0;
  PerfEvent event_;
  uint32_t event_samples_ = 0;
  int timer_ = -1;
  clockid_t timer_clock_ = 0;

  // The period that was asked for, and the one that is set. They differ until
  // the first sample.
  uint64_t period_ns_ = 0;
  uint64_t armed_ns_ = 0;
  bool is_first_ = true;
  // By the timer's clock, or else the thread's CPU clock.
  int64_t resumed_at_ns_ = 0;
  // By the thread's CPU clock.
  int64_t interrupted_at_ns_ = 0;
  // The events, or the program's time, that led up to this sample.
  uint64_t leading_weight_ = 0;
  // How long after its due time a timer fired.
  uint64_t lateness_ns_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_TRIGGER_H_
