#include "profile/inside/trigger.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "base/os/clock.h"

namespace unspool::profile {
namespace {

// The signals of an event queue up while a thread blocks them with the raw
// call, and the queue is shared by all the user's processes. So an event for
// time stops by itself, and a handler that does run renews it halfway.
constexpr uint32_t kEventSampleLimit = 1024;

// As pthread_getcpuclockid makes it.
clockid_t CpuClockOf(uint32_t thread) {
  return static_cast<clockid_t>(~thread << 3 | 6);
}

int64_t OwnCpuTime() { return Nanoseconds(CLOCK_THREAD_CPUTIME_ID); }

// If an event's signal cannot be queued, the kernel sends SIGIO, which kills. A
// timer reserves its place in the queue.
bool HasRoomForSignals() {
  rlimit limit = {};
  return Syscall(SYS_prlimit64, 0, RLIMIT_SIGPENDING, nullptr, &limit) != 0 ||
         limit.rlim_cur >= uint64_t{2} * kEventSampleLimit;
}

}  // namespace

int Trigger::Start(const Config& config, Source source, uint32_t thread,
                   uint64_t period_ns, uint64_t delay_ns) {
  Stop();
  config_ = &config;
  thread_ = thread;
  period_ns_ = period_ns;
  is_first_ = true;
  return source == kPerfEvent ? StartEvent(counts_time() ? delay_ns : period_ns)
                              : StartTimer(source, delay_ns);
}

int Trigger::StartEvent(uint64_t period_ns) {
  if (!HasRoomForSignals()) return EAGAIN;
  perf_event_attr attributes = {};
  attributes.type = config_->perf_type;
  attributes.config = config_->perf_config;
  attributes.sample_type =
      PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ;
  if (counts_time()) {
    attributes.sample_period = period_ns;
  } else {
    // The kernel finds the count that gives this rate, and tells it with each
    // sample.
    attributes.freq = 1;
    attributes.sample_freq = std::max<uint64_t>(1, kSecond / period_ns);
  }
  if (const int error = event_.Open(attributes, thread_, kSampleSignal,
                                    counts_time() ? kEventSampleLimit : 0))
    return error;
  armed_ns_ = period_ns;
  event_samples_ = 0;
  return 0;
}

int Trigger::StartTimer(Source source, uint64_t period_ns) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSampleSignal;
  event._sigev_un._tid = thread_;
  timer_clock_ = source == kWallTimer ? CLOCK_MONOTONIC : CpuClockOf(thread_);
  if (const int64_t result =
          Syscall(SYS_timer_create, timer_clock_, &event, &timer_))
    return -result;
  Arm(period_ns);
  return 0;
}

// It repeats in case a signal is lost, as one can be when the first thread
// starts.
void Trigger::Arm(uint64_t period_ns) {
  armed_ns_ = period_ns;
  resumed_at_ns_ = Nanoseconds(timer_clock_);
  const itimerspec setting = {AsTimespec(period_ns), AsTimespec(period_ns)};
  Syscall(SYS_timer_settime, timer_, 0, &setting, nullptr);
}

void Trigger::Stop() {
  event_.Close();
  if (timer_ >= 0) Syscall(SYS_timer_delete, timer_);
  timer_ = -1;
}

std::optional<Trigger::Firing> Trigger::BeginSample() {
  if (!is_timer()) return BeginEventSample();
  interrupted_at_ns_ = OwnCpuTime();
  const int64_t now = timer_clock_ == CLOCK_MONOTONIC
                          ? Nanoseconds(CLOCK_MONOTONIC)
                          : interrupted_at_ns_;
  // One that comes early was sent during the last sample.
  if (now - resumed_at_ns_ < static_cast<int64_t>(armed_ns_))
    return std::nullopt;
  leading_weight_ = period_ns_;
  lateness_ns_ = now - resumed_at_ns_ - armed_ns_;
  return Firing{};
}

std::optional<Trigger::Firing> Trigger::BeginEventSample() {
  // Nearly a page of records. The kernel drops those that do not fit.
  constexpr uint32_t kLargeBacklog = 100;
  Firing firing;
  uint32_t backlog = 0;
  uint64_t event_total = 0;
  leading_weight_ = lateness_ns_ = 0;
  event_.TakeSamples([&](const PerfEvent::Sample& sample) {
    const auto [address, period, total] = sample;
    firing.address = address;
    leading_weight_ += period;
    event_total = total;
    ++backlog;
  });
  if (backlog == 0) return std::nullopt;
  event_samples_ += backlog < kLargeBacklog ? backlog : kEventSampleLimit;
  interrupted_at_ns_ = OwnCpuTime();
  if (!counts_time()) return firing;

  // A backlog is from while the signal was blocked, and not from this stack.
  leading_weight_ =
      is_first_
          ? period_ns_
          : std::min<uint64_t>(period_ns_, interrupted_at_ns_ - resumed_at_ns_);
  // The delay ran out in the kernel, where nothing is counted, and this is only
  // its repetition.
  if (is_first_ && event_total >= 2 * armed_ns_) {
    EndSample(period_ns_);
    return std::nullopt;
  }
  return firing;
}

uint64_t Trigger::CostOfSample() const {
  return OwnCpuTime() - interrupted_at_ns_;
}

uint64_t Trigger::ContinueEvent(uint64_t period_ns) {
  event_.TakeSamples([&](const PerfEvent::Sample&) { ++event_samples_; });
  // With no descriptor, a new rate takes a new event.
  const bool is_renewed =
      period_ns != armed_ns_ ||
      (counts_time() && event_samples_ >= kEventSampleLimit / 2);
  if (is_renewed && StartEvent(period_ns) != 0) {
    armed_ns_ = period_ns;
    // The old rate may be far too high to keep.
    if (counts_time()) {
      Stop();
      StartTimer(kCpuTimer, period_ns);
      return period_ns;
    }
  }
  resumed_at_ns_ = OwnCpuTime();
  return is_renewed
             ? period_ns
             : period_ns - (resumed_at_ns_ - interrupted_at_ns_) % period_ns;
}

// A sample stands for half of the time before it and half of the time after.
// If it stood for the time before it alone, a thread's last period would be
// lost, and a change of rate would shift time from one stack to the next.
uint64_t Trigger::EndSample(uint64_t period_ns) {
  uint64_t trailing_ns = period_ns;
  if (is_timer()) {
    Arm(period_ns);
  } else if (event_.is_open()) {
    trailing_ns = ContinueEvent(period_ns);
  }
  period_ns_ = period_ns;
  is_first_ = false;
  return counts_time() ? (leading_weight_ + trailing_ns) / 2 + lateness_ns_
                       : leading_weight_;
}

}  // namespace unspool::profile
