#include "profile/sampler/trigger.h"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "base/auxv.h"
#include "base/checked_memory.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/sandbox.h"

namespace unspool::profile {
namespace {

// The kernel's header, and one page of records.
size_t MappingSize() { return 2 * AuxiliaryValue(AT_PAGESZ); }

// As pthread_getcpuclockid makes it.
clockid_t CpuClockOf(uint32_t thread) {
  return static_cast<clockid_t>(~thread << 3 | 6);
}

perf_event_attr AttributesOf(const Config& config, uint64_t period_ns) {
  perf_event_attr attributes = {};
  attributes.size = sizeof attributes;
  attributes.type = config.perf_type;
  attributes.config = config.perf_config;
  // The kernel finds the count that gives this rate, and tells it with each
  // sample.
  attributes.freq = 1;
  attributes.sample_freq = std::max<uint64_t>(1, kSecond / period_ns);
  attributes.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD;
  attributes.disabled = 1;
  // It needs no privilege, and a signal never cuts a system call short.
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  return attributes;
}

}  // namespace

Action HandleSampleSignal(Handler handler) {
  // glibc refuses this signal, but lends its trampoline to any other.
  constexpr int kLender = SIGURG;
  const Action previous = ActionOf(kSampleSignal);
  Action action = previous;
  if (!previous.has_handler()) {
    const Action lender = ActionOf(kLender);
    struct sigaction same = {};
    sigaction(kLender, nullptr, &same);
    sigaction(kLender, &same, nullptr);
    action = ActionOf(kLender);
    SetAction(kLender, lender);
  }
  constexpr uint64_t kHasRestorer = 0x04000000;
  SetAction(kSampleSignal, {handler,
                            (action.flags & kHasRestorer) | SA_SIGINFO |
                                SA_RESTART | SA_ONSTACK,
                            action.restorer, kAllSignals});
  return previous;
}

int Trigger::Start(const Config& config, Source source, uint32_t thread,
                   uint64_t period_ns) {
  thread_ = thread;
  was_sandboxed_ = IsSandboxed();
  return source == kPerfEvent ? StartEvent(config, period_ns)
                              : StartTimer(source, period_ns);
}

int Trigger::StartEvent(const Config& config, uint64_t period_ns) {
  const perf_event_attr attributes = AttributesOf(config, period_ns);
  const int64_t descriptor = Syscall(SYS_perf_event_open, &attributes, thread_,
                                     -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (descriptor < 0) return -descriptor;
  File event;
  event.Adopt(descriptor);
  const f_owner_ex owner = {F_OWNER_TID, static_cast<pid_t>(thread_)};
  int64_t result = Syscall(SYS_fcntl, descriptor, F_SETOWN_EX, &owner);
  if (result == 0)
    result = Syscall(SYS_fcntl, descriptor, F_SETSIG, kSampleSignal);
  if (result == 0) result = Syscall(SYS_fcntl, descriptor, F_SETFL, O_ASYNC);
  if (result == 0)
    result = Syscall(SYS_mmap, nullptr, MappingSize(), PROT_READ | PROT_WRITE,
                     MAP_SHARED, descriptor, 0);
  if (result < 0) return -result;
  Stop();
  header_ = reinterpret_cast<perf_event_mmap_page*>(result);
  period_ns_ = period_ns;
  // Now, so that the first sample takes no page fault.
  header_->data_tail = 0;
  Syscall(SYS_ioctl, descriptor, PERF_EVENT_IOC_ENABLE, 0);
  return 0;
}

int Trigger::StartTimer(Source source, uint64_t period_ns) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSampleSignal;
  event._sigev_un._tid = thread_;
  clock_ = source == kWallTimer ? CLOCK_MONOTONIC : CpuClockOf(thread_);
  if (const int64_t result = Syscall(SYS_timer_create, clock_, &event, &timer_))
    return -result;
  Arm(period_ns);
  return 0;
}

// It repeats in case a signal is lost, as one can be when the first thread
// starts.
void Trigger::Arm(uint64_t period_ns) {
  period_ns_ = period_ns;
  armed_at_ns_ = Nanoseconds(clock_);
  const itimerspec setting = {AsTimespec(period_ns), AsTimespec(period_ns)};
  Syscall(SYS_timer_settime, timer_, 0, &setting, nullptr);
}

void Trigger::Stop() {
  if (header_ != nullptr) Syscall(SYS_munmap, header_, MappingSize());
  if (timer_ >= 0) Syscall(SYS_timer_delete, timer_);
  header_ = nullptr;
  timer_ = -1;
}

Trigger::Firing Trigger::BeginSample() {
  Firing firing;
  if (timer_ >= 0) {
    // One that comes early was sent during the last sample.
    const int64_t elapsed = Nanoseconds(clock_) - armed_at_ns_;
    if (elapsed >= static_cast<int64_t>(period_ns_)) firing.weight = elapsed;
  }
  if (header_ == nullptr) return firing;
  // Pairs with the kernel's release of the records.
  const uint64_t head =
      std::atomic_ref(header_->data_head).load(std::memory_order_acquire);
  const auto word_at = [&](uint64_t position) {
    return LoadWord(reinterpret_cast<uint64_t>(header_) + header_->data_offset +
                    (position & (header_->data_size - 1)));
  };
  for (uint64_t position = header_->data_tail;
       position < head && head - position <= header_->data_size;) {
    // A perf_event_header: type, flags and size.
    const uint64_t first = word_at(position);
    if (static_cast<uint32_t>(first) == PERF_RECORD_SAMPLE) {
      firing.address = word_at(position + 8);
      firing.weight += word_at(position + 16);
    }
    position += std::max<uint64_t>(first >> 48, 8);
  }
  return firing;
}

void Trigger::EndSample(const Config& config, uint64_t period_ns) {
  if (timer_ >= 0) return Arm(period_ns);
  if (header_ == nullptr) return;
  // With no descriptor, a new rate takes a new event. A filter that has been
  // installed since might kill for that.
  if (period_ns != period_ns_ && ((!was_sandboxed_ && IsSandboxed()) ||
                                  StartEvent(config, period_ns) != 0)) {
    period_ns_ = period_ns;
    // The old rate may be far too high to keep.
    if (config.counts_time != 0) {
      Stop();
      StartTimer(kCpuTimer, period_ns);
      return;
    }
  }
  // Lets the kernel reuse the records.
  std::atomic_ref(header_->data_tail)
      .store(std::atomic_ref(header_->data_head).load(),
             std::memory_order_release);
}

}  // namespace unspool::profile
