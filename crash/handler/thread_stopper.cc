#include "crash/handler/thread_stopper.h"

#include <atomic>

#include "base/os/clock.h"
#include "base/os/own_action.h"
#include "base/os/signals.h"
#include "crash/handler/guard.h"

namespace unspool::crash {
namespace {

// Each lies on the stack of its thread.
struct ListEntry {
  uint32_t id;
  StoppedThread thread;
  const ListEntry* next;
};

// All access to these is sequentially consistent. The lists are by thread ID.
constexpr size_t kListCount = 64;
std::atomic<const ListEntry*> stopped_lists[kListCount];
// An ID and not a flag, since a child inherits it.
std::atomic<uint32_t> stopping_process = 0;
std::atomic<uint32_t> reporting_thread = 0;
std::atomic<bool> lacks_timers = false;

Action action_before_stop;

// The thread that reports ends the process within its time limits.
[[noreturn]] void SleepForEver() {
  for (;;) Syscall(SYS_rt_sigsuspend, &kAllSignals, sizeof kAllSignals);
}

// Unlike a timer, kill works when the user's quota of signals is used up.
void StopNextThread() { Syscall(SYS_kill, ProcessId(), kUnblockableSignal); }

// It must not use thread-local storage, which a raw clone may not have.
void OnStopSignal(int signal, siginfo_t* info, void* context) {
  if (AreThreadsStopping())
    StopThisThread({0, static_cast<const ucontext_t*>(context)});
  if (action_before_stop.has_handler())
    action_before_stop.handler(signal, info, context);
}

bool StartStopTimer() {
  constexpr int64_t kIntervalNs = 200000;
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = kUnblockableSignal;
  // It does not fire again while its signal is pending.
  const itimerspec times = {AsTimespec(kIntervalNs), AsTimespec(1)};
  int timer = 0;
  return Syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
         Syscall(SYS_timer_settime, timer, 0, &times, nullptr) == 0;
}

// No signal stops a thread that blocks them all with the raw system call, but
// it passes here if it calls exit or returns from main.
[[gnu::destructor]] void HoldBackExit() {
  if (!AreThreadsStopping()) return;
  // A hook may call exit too.
  if (reporting_thread.load() == ThreadId()) Guard::AbandonStep();
  SleepForEver();
}

}  // namespace

void StopOtherThreads() {
  // Several, since the kernel may pick a thread that is slow to take a signal.
  constexpr int kTimerCount = 16;
  // What a parent has left here is gone.
  for (auto& list : stopped_lists) list.store(nullptr);
  reporting_thread.store(ThreadId());
  stopping_process.store(ProcessId());
  if (const Action present = ActionOf(kUnblockableSignal);
      present.handler != OnStopSignal)
    action_before_stop = present;
  SetAction(kUnblockableSignal, OwnAction(OnStopSignal));
  int started = 0;
  while (started < kTimerCount && StartStopTimer()) ++started;
  lacks_timers.store(started == 0);
  if (started == 0) StopNextThread();
}

bool AreThreadsStopping() {
  const uint32_t process = stopping_process.load();
  return process != 0 && process == ProcessId();
}

void StopThisThread(const StoppedThread& thread) {
  constexpr int kMaxAttempts = 1 << 20;
  // The first thread to crash may not have cleared the lists yet.
  if (!AreThreadsStopping()) WaitUntil(1000, AreThreadsStopping);
  ListEntry entry = {ThreadId(), thread, nullptr};
  auto& list = stopped_lists[entry.id % kListCount];
  for (int i = 0;
       i < kMaxAttempts && !list.compare_exchange_strong(entry.next, &entry);
       ++i) {
  }
  if (lacks_timers.load()) StopNextThread();
  SleepForEver();
}

const StoppedThread* FindStoppedThread(uint32_t id) {
  // The most threads that Linux can have.
  constexpr int kMaxEntries = 1 << 22;
  if (!AreThreadsStopping()) return nullptr;
  const ListEntry* entry = stopped_lists[id % kListCount].load();
  for (int i = 0; entry != nullptr && i < kMaxEntries; ++i) {
    if (entry->id == id) return &entry->thread;
    entry = entry->next;
  }
  return nullptr;
}

}  // namespace unspool::crash
