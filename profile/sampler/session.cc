#include "profile/sampler/session.h"

#include <pthread.h>
#include <unspool/crash.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "base/clock.h"
#include "base/hash.h"
#include "base/sandbox.h"
#include "base/thread_list.h"
#include "profile/sampler/link.h"
#include "profile/sampler/pacer.h"
#include "profile/sampler/sample_writer.h"

namespace unspool::profile {
namespace {

constexpr size_t kMaxThreads = 8192;

// Whoever changes `state` from a thread's ID to kBusy owns the rest. All access
// to it is sequentially consistent.
struct Slot {
  static constexpr uint32_t kFree = 0;
  static constexpr uint32_t kBusy = UINT32_MAX;

  std::atomic<uint32_t> state;
  // Only the lock's holder uses these two.
  uint32_t thread;
  uint64_t last_seen;
  // What a first sample weighs, which comes early.
  uint64_t first_weight;
  Trigger trigger;
  Pacer pacer;
  // Kept for the slot's next thread.
  SampleWriter* writer;
};

// Guards all but the slots' states. The handler never takes it.
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// A handler that interrupted the holder might fork, which waits for the lock.
class Lock {
 public:
  Lock() { pthread_mutex_lock(&mutex); }
  ~Lock() {
    pthread_mutex_unlock(&mutex);
    SetMask(old_mask_);
  }

 private:
  // A seccomp filter's trap kills if it is blocked.
  SignalMask old_mask_ = SetMask(~(MaskOf(kSampleSignal) | MaskOf(SIGSYS)));
};

Config config;
Ring* ring = nullptr;
bool was_sandboxed = false;
// Never unmapped, since a signal may come at any later time.
Slot* slots = nullptr;
std::atomic<size_t> slots_used = 0;
uint64_t scan_count = 0;
pthread_key_t exit_key;
std::atomic<Handler> glibc_handler = nullptr;

struct OwnSlot {
  Slot* slot;
  uint32_t thread;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local OwnSlot own = {};

// Null if the thread is not sampled.
Slot* TakeOwnSlot() {
  const auto take = [](Slot& slot) {
    uint32_t expected = own.thread;
    return slot.state.load() == expected &&
           slot.state.compare_exchange_strong(expected, Slot::kBusy);
  };
  if (own.slot != nullptr && take(*own.slot)) return own.slot;
  own.thread = ThreadId();
  for (Slot& slot : std::span(slots, slots_used.load())) {
    if (take(slot)) return own.slot = &slot;
  }
  return nullptr;
}

void Sample(Slot& slot, const ucontext_t& context) {
  const int64_t start = FastNanoseconds();
  if (ring->is_closed().load(std::memory_order_relaxed))
    return slot.trigger.Stop();
  Trigger::Firing firing = slot.trigger.BeginSample();
  if (firing.weight == 0) return;
  firing.weight = std::max(firing.weight, std::exchange(slot.first_weight, 0));
  if (!slot.writer->Write(context, firing, config, *ring))
    ring->counters().lost_samples.fetch_add(1, std::memory_order_relaxed);
  const uint64_t cost = FastNanoseconds() - start;
  slot.writer->NoteCost(cost);
  slot.pacer.Add(config, cost);
  slot.trigger.EndSample(config, slot.pacer.period_ns());
}

void OnSignal(int signal, siginfo_t* info, void* context) {
  if (info->si_code <= 0 && info->si_code != SI_TIMER) {
    if (const Handler handler = glibc_handler.load())
      handler(signal, info, context);
  } else if (Slot* slot = TakeOwnSlot()) {
    Sample(*slot, *static_cast<const ucontext_t*>(context));
    slot->state.store(own.thread);
  }
}

// glibc installs its handler when it starts the first thread, and never again.
// One that blocks signals is ours, or that of a thread dump, which is only
// passing and must not be called in turn.
void KeepHandler() {
  if (glibc_handler.load() != nullptr) return;
  const Action present = ActionOf(kSampleSignal);
  if (present.has_handler() && present.mask != 0) return;
  if (present.has_handler()) glibc_handler = present.handler;
  HandleSampleSignal(OnSignal);
}

Slot* SlotOf(uint32_t thread) {
  for (Slot& slot : std::span(slots, slots_used.load())) {
    if (slot.thread == thread) return &slot;
  }
  return nullptr;
}

int StartTrigger(Slot& slot) {
  // A thread that lives for a tenth of a period gets a sample one time in ten.
  uint64_t first_period = slot.pacer.period_ns();
  slot.first_weight = config.counts_time != 0 ? first_period : 0;
  if (slot.first_weight != 0) {
    constexpr uint64_t kShortestPeriodNs = 50000;
    first_period = std::max(
        kShortestPeriodNs,
        HashWords({slot.thread, static_cast<uint64_t>(FastNanoseconds())}) %
            first_period);
  }
  const auto source = static_cast<Source>(config.source);
  // A filter that came after the start might kill for perf_event_open.
  const bool is_allowed =
      source != kPerfEvent || was_sandboxed || !IsSandboxed();
  int error =
      is_allowed ? slot.trigger.Start(config, source, slot.thread, first_period)
                 : EPERM;
  if (error != 0 && error != ESRCH && source == kPerfEvent &&
      config.counts_time != 0) {
    error = slot.trigger.Start(config, kCpuTimer, slot.thread, first_period);
    ring->counters().timer_threads += error == 0;
  }
  return error;
}

Slot* Add(uint32_t thread) {
  if (Slot* known = SlotOf(thread)) return known;
  Slot* slot = SlotOf(0);
  if (slot == nullptr && slots_used.load() < kMaxThreads)
    slot = &slots[slots_used++];
  if (slot != nullptr && slot->writer == nullptr)
    slot->writer = static_cast<SampleWriter*>(MapPages(sizeof(SampleWriter)));
  if (slot == nullptr || slot->writer == nullptr) {
    ++ring->counters().missed_threads;
    return nullptr;
  }
  slot->thread = thread;
  slot->trigger = {};
  slot->pacer = Pacer(config);
  slot->writer->Reset(thread);
  // A thread that fails keeps its slot, and so is counted once.
  if (const int error = StartTrigger(*slot);
      error != 0 && error != ESRCH && error != EINVAL)
    ++ring->counters().missed_threads;
  slot->state.store(thread);
  return slot;
}

// Returns false if its handler never ends, as when a debugger has stopped it.
bool Drop(Slot& slot) {
  const auto take = [&] {
    uint32_t expected = slot.thread;
    return slot.state.compare_exchange_strong(expected, Slot::kFree) ||
           expected == Slot::kFree;
  };
  if (!take() && !WaitUntil(5000, take)) return false;
  slot.trigger.Stop();
  slot.thread = 0;
  return true;
}

void OnThreadExit(void* /*value*/) {
  const Lock lock;
  if (Slot* slot = SlotOf(ThreadId())) Drop(*slot);
}

// Events, timers and the ring have all stayed with the parent.
void OnForkedChild() {
  const int saved_errno = errno;
  for (Slot& slot : std::span(slots, slots_used.load())) {
    slot.state.store(Slot::kFree);
    slot.thread = 0;
  }
  own = {};
  // A filter that came after the start might kill for a socket.
  if (ring != nullptr)
    ring = was_sandboxed || !IsSandboxed() ? OpenRing(config) : nullptr;
  if (ring != nullptr) {
    ForgetAnnouncedCode();
    Add(ThreadId());
  }
  pthread_mutex_unlock(&mutex);
  errno = saved_errno;
}

int SetUpOnce() {
  if (slots != nullptr) return 0;
  if (const int error = pthread_key_create(&exit_key, OnThreadExit))
    return error;
  slots =
      static_cast<Slot*>(MapPages(kMaxThreads * sizeof(Slot), MAP_NORESERVE));
  if (slots == nullptr) return ENOMEM;
  return pthread_atfork([] { pthread_mutex_lock(&mutex); },
                        [] { pthread_mutex_unlock(&mutex); }, OnForkedChild);
}

}  // namespace

int StartSession(const Config& given) {
  const Lock lock;
  if (ring != nullptr) return EBUSY;
  if (const int error = SetUpOnce()) return error;
  config = given;
  was_sandboxed = IsSandboxed();
  ForgetAnnouncedCode();
  ring = OpenRing(config);
  return ring != nullptr ? 0 : errno;
}

void StopSession() {
  const Lock lock;
  bool is_quiet = true;
  for (Slot& slot : std::span(slots, slots_used.load()))
    is_quiet &= slot.thread == 0 || Drop(slot);
  // Otherwise a handler may yet use the ring, so the session stays.
  if (is_quiet) CloseRing(std::exchange(ring, nullptr));
}

bool IsSessionStarted() {
  const Lock lock;
  return ring != nullptr;
}

void AddCallingThread() {
  const Lock lock;
  if (ring == nullptr) return;
  KeepHandler();
  // A sample then takes no room on the thread's stack, which may be a small
  // fiber's.
  unspool_crash_prepare_thread();
  pthread_setspecific(exit_key, Add(ThreadId()));
}

void AddOtherThreads() {
  const Lock lock;
  if (ring == nullptr) return;
  KeepHandler();
  const uint32_t self = ThreadId();
  ++scan_count;
  // The list comes in the same order each time, so the search seldom starts
  // over.
  Slot* previous = nullptr;
  const bool is_listed = ForEachThread([&](uint32_t thread) {
    if (thread == self) return true;
    const bool is_next = previous != nullptr &&
                         previous + 1 < slots + slots_used.load() &&
                         previous[1].thread == thread;
    previous = is_next ? previous + 1 : Add(thread);
    if (previous != nullptr) previous->last_seen = scan_count;
    return true;
  });
  for (Slot& slot : std::span(slots, slots_used.load())) {
    // A list that changes while it is read can leave a live thread out.
    if (is_listed && slot.thread != 0 && slot.last_seen != scan_count &&
        Syscall(SYS_tgkill, ProcessId(), slot.thread, 0) == -ESRCH)
      Drop(slot);
  }
}

}  // namespace unspool::profile
