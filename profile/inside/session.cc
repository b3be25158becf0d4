#include "profile/inside/session.h"

#include <linux/futex.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "base/memory/wiped_on_fork.h"
#include "base/os/file.h"
#include "base/os/own_action.h"
#include "profile/inside/link.h"
#include "profile/inside/private_descriptors.h"
#include "profile/inside/seccomp.h"
#include "profile/inside/thread_sampler.h"

namespace unspool::profile {

extern "C" {
// It also is the top of the stack that the thread's samples are taken on.
[[gnu::tls_model("initial-exec"),
  gnu::used]] constinit thread_local ThreadSampler* unspool_own_sampler =
    nullptr;

// The handler. It moves to that stack before it writes anything, since the one
// that the kernel chose may be full, and calls UnspoolOnSampleSignal.
void UnspoolEnterSampleHandler(int signal, siginfo_t* info, void* context);
}

namespace {

// A forked child finds all this zeroed: it has the lock free, and has inherited
// no ring, event or timer. So fork need not wait for the lock.
struct Session {
  // 0 if free, 1 if held, and 2 if someone also waits. It guards the rest.
  std::atomic<uint32_t> lock;
  // Unlike that of any process which this one was forked from.
  uint64_t epoch;
  ThreadSampler* samplers;
  bool has_given_up;
  Recording recording;
};

// These outlive a fork. The lock guards all but the atomic ones.
std::atomic<Session*> session = nullptr;
std::atomic<Handler> glibc_handler = nullptr;
uint64_t last_epoch = 0;
pthread_key_t exit_key;
// Empty unless a session is started.
std::optional<Config> config_for_children;

// No handler can interrupt the holder, so one may wait for it. All access is
// sequentially consistent.
class SessionLock {
 public:
  SessionLock() {
    if (TryLock()) return;
    while (word().exchange(2) != 0)
      Syscall(SYS_futex, &word(), FUTEX_WAIT_PRIVATE, 2, nullptr);
  }
  ~SessionLock() {
    Unlock();
    SetMask(old_mask_);
  }
  SessionLock(const SessionLock&) = delete;
  SessionLock& operator=(const SessionLock&) = delete;

  static bool TryLock() {
    uint32_t free = 0;
    return word().compare_exchange_strong(free, 1);
  }

  static void Unlock() {
    if (word().exchange(0) == 2)
      Syscall(SYS_futex, &word(), FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  static std::atomic<uint32_t>& word() { return session.load()->lock; }

  // A seccomp filter's trap kills if it is blocked.
  SignalMask old_mask_ = SetMask(~MaskOf(SIGSYS));
};

// Runs body(Session&) under the lock, if a session is started.
template <typename Body>
void InSession(Body body) {
  Session* present = session.load();
  if (present == nullptr) return;
  const SessionLock lock;
  if (present->recording.ring != nullptr && !present->has_given_up)
    body(*present);
}

// Null in a forked child, until the thread has been added there.
ThreadSampler* OwnSampler() {
  ThreadSampler* own = unspool_own_sampler;
  return own != nullptr && own->epoch == session.load()->epoch ? own : nullptr;
}

// A child of vfork has its parent's thread-local variables.
ThreadSampler* SamplerOfThisVeryThread() {
  ThreadSampler* own = OwnSampler();
  return own != nullptr && own->thread() == ThreadId() ? own : nullptr;
}

ThreadSampler* FindSampler(const Session& present, uint32_t thread) {
  ThreadSampler* sampler = present.samplers;
  while (sampler != nullptr && sampler->thread() != thread)
    sampler = sampler->next;
  return sampler;
}

void Link(Session& present, ThreadSampler& sampler) {
  sampler.epoch = present.epoch;
  sampler.previous = nullptr;
  sampler.next = std::exchange(present.samplers, &sampler);
  if (sampler.next != nullptr) sampler.next->previous = &sampler;
}

void Drop(Session& present, ThreadSampler& sampler) {
  if (!sampler.Stop()) return;
  (sampler.previous != nullptr ? sampler.previous->next : present.samplers) =
      sampler.next;
  if (sampler.next != nullptr) sampler.next->previous = sampler.previous;
  sampler.Unmap();
}

// Null if memory is short.
ThreadSampler* FindOrMakeSampler(Session& present, uint32_t thread) {
  ThreadSampler* sampler = FindSampler(present, thread);
  if (sampler != nullptr) return sampler;
  sampler = ThreadSampler::Map(thread);
  if (sampler != nullptr) {
    Link(present, *sampler);
  } else {
    ++present.recording.ring->counters().missed_threads;
    present.recording.ReportThread(thread, kNoTrigger);
  }
  return sampler;
}

// glibc installs its handler when it starts the first thread, and never again.
// One that blocks signals is ours, or that of a thread dump, which is only
// passing and must not be called in turn.
void KeepHandler() {
  if (glibc_handler.load() != nullptr) return;
  const Action present = ActionOf(kSampleSignal);
  if (present.has_handler() && present.mask != 0) return;
  if (present.has_handler()) glibc_handler = present.handler;
  SetAction(kSampleSignal, OwnAction(UnspoolEnterSampleHandler));
}

void StartOwnSampler(Session& present) {
  ThreadSampler*& own = unspool_own_sampler;
  if (own == nullptr) {
    own = FindOrMakeSampler(present, ThreadId());
  } else if (own->epoch != present.epoch) {
    own->Reassign(ThreadId());
    Link(present, *own);
  }
  if (own != nullptr) own->Start(present.recording);
}

// The key's value counts down the rounds of destructors, so that the program's
// own are sampled. Sanitizers drop their state for a thread in the fourth and
// last round.
constexpr uintptr_t kDestructorRounds = 3;

void SetRoundsLeft(uintptr_t rounds) {
  pthread_setspecific(exit_key, reinterpret_cast<void*>(rounds));
}

void OnThreadExit(void* value) {
  if (const auto rounds = reinterpret_cast<uintptr_t>(value); rounds > 1)
    return SetRoundsLeft(rounds - 1);
  const SessionLock lock;
  if (ThreadSampler* own = OwnSampler()) Drop(*session.load(), *own);
  unspool_own_sampler = nullptr;
}

int OpenRecording(Session& present, const Config& config) {
  if (!SeccompAllows(Allowance::kRing)) return EPERM;
  if (present.epoch == 0) present.epoch = ++last_epoch;
  present.recording.config = config;
  present.recording.sampled_ns = 0;
  ForgetAnnouncedCode();
  return OpenRing(config, &present.recording.ring);
}

int SetUpOnce() {
  if (session.load() != nullptr) return 0;
  if (const int error = pthread_key_create(&exit_key, OnThreadExit))
    return error;
  session = MapWipedOnFork<Session>();
  if (session.load() == nullptr) return ENOMEM;
  File::SetGate([] {
    return unspool_own_sampler != nullptr ? unspool_own_sampler->RefuseFile()
                                          : 0;
  });
  return pthread_atfork(nullptr, nullptr, RestartInForkedChild);
}

bool StopAllSamplers(Session& present) {
  bool is_quiet = true;
  for (ThreadSampler* sampler = present.samplers; sampler != nullptr;
       sampler = sampler->next)
    is_quiet &= sampler->Stop();
  return is_quiet;
}

void DiscardSampleSignals() {
  constexpr int kMaxQueued = 1 << 20;
  for (int i = 0;
       i < kMaxQueued && (PendingSignals() & MaskOf(kSampleSignal)) != 0; ++i)
    Discard(kSampleSignal);
}

}  // namespace

extern "C" [[gnu::used]] void UnspoolOnSampleSignal(int signal, siginfo_t* info,
                                                    void* context) {
  if (info->si_code <= 0 && info->si_code != SI_TIMER) {
    if (const Handler handler = glibc_handler.load())
      handler(signal, info, context);
  } else if (ThreadSampler* own = OwnSampler()) {
    own->Sample(*static_cast<ucontext_t*>(context));
  } else if (SessionLock::TryLock()) {
    // Another thread has added this one. The lock's holder may be about to.
    own = FindSampler(*session.load(), ThreadId());
    SessionLock::Unlock();
    if (own == nullptr) return;
    unspool_own_sampler = own;
    UnspoolEnterSampleHandler(signal, info, context);
  }
}

int StartSession(const Config& config) {
  if (const int error = SetUpOnce()) return error;
  Session& present = *session.load();
  const SessionLock lock;
  if (present.recording.ring != nullptr) return EBUSY;
  if (const int error = OpenRecording(present, config)) return error;
  config_for_children = config;
  KeepHandler();
  return 0;
}

void StopSession() {
  InSession([](Session& present) {
    config_for_children.reset();
    // Otherwise a handler may yet use the ring, so the session stays.
    if (StopAllSamplers(present))
      CloseRing(std::exchange(present.recording.ring, nullptr));
  });
}

bool IsSessionStarted() {
  bool is_started = false;
  InSession([&](Session&) { is_started = true; });
  return is_started;
}

void AddCallingThread() {
  InSession([](Session& present) {
    KeepHandler();
    StartOwnSampler(present);
    SetRoundsLeft(kDestructorRounds);
  });
}

void AddOtherThread(uint32_t thread) {
  InSession([&](Session& present) {
    if (ThreadSampler* sampler = FindOrMakeSampler(present, thread))
      sampler->Start(present.recording);
  });
}

void DropEndedThreads() {
  InSession([](Session& present) {
    const uint32_t process = ProcessId();
    for (ThreadSampler* next = present.samplers; next != nullptr;) {
      ThreadSampler& sampler = *std::exchange(next, next->next);
      if (Syscall(SYS_tgkill, process, sampler.thread(), 0) == -ESRCH)
        Drop(present, sampler);
    }
  });
}

void ReportOtherThread(uint32_t thread, ThreadState state) {
  InSession([&](Session& present) {
    const ThreadSampler* sampler = FindSampler(present, thread);
    if (sampler == nullptr || !sampler->is_started())
      present.recording.ReportThread(thread, state);
  });
}

void KeepSampleHandler() {
  if (glibc_handler.load() == nullptr)
    InSession([](Session&) { KeepHandler(); });
}

void RestartInForkedChild() {
  Session* present = session.load();
  if (present == nullptr) return;
  std::memset(static_cast<void*>(present), 0, sizeof *present);
  const SessionLock lock;
  if (config_for_children && OpenRecording(*present, *config_for_children) == 0)
    StartOwnSampler(*present);
}

void GiveUpCallingThread(ThreadState why) {
  InSession([&](Session& present) {
    if (ThreadSampler* own = SamplerOfThisVeryThread(); own && own->Stop())
      present.recording.ReportThread(own->thread(), why);
  });
}

void GiveUpAllThreads(ThreadState why) {
  InSession([&](Session& present) {
    config_for_children.reset();
    present.has_given_up = true;
    StopAllSamplers(present);
    DiscardSampleSignals();
    for (const ThreadSampler* sampler = present.samplers; sampler != nullptr;
         sampler = sampler->next)
      present.recording.ReportThread(sampler->thread(), why);
  });
}

bool StopForExec() {
  ThreadSampler* own = SamplerOfThisVeryThread();
  if (own == nullptr || !own->is_started()) return false;
  const SessionLock lock;
  const bool may_have_overflowed = own->is_unanswered();
  own->Stop();
  DiscardSampleSignals();
  if (may_have_overflowed) Discard(SIGIO);
  return true;
}

bool AnswerQueueOverflow(bool would_kill) {
  ThreadSampler* own = SamplerOfThisVeryThread();
  if (own == nullptr) return false;
  const SessionLock lock;
  const bool is_overflow =
      own->is_unanswered() &&
      (would_kill || (PendingSignals() & MaskOf(kSampleSignal)) == 0);
  if (is_overflow) own->FallBackToTimer();
  return is_overflow;
}

}  // namespace unspool::profile
