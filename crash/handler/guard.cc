#include "crash/handler/guard.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include <atomic>

#include "base/os/clock.h"
#include "base/os/own_action.h"
#include "crash/format/signals.h"

namespace unspool::crash {
namespace {

// __builtin_longjmp needs nothing of libc, whose own may check the stack or be
// interposed.
void* escape[5];
std::atomic<bool> is_in_step = false;

void OnAlarm(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SI_TIMER && info->si_value.sival_ptr == escape)
    Guard::AbandonStep();
}

[[gnu::noinline]] bool Attempt(void (*step)(void*), void* argument) {
  if (__builtin_setjmp(escape) != 0) return false;
  is_in_step = true;
  SetMask(~(kCrashMask | MaskOf(SIGALRM)));
  step(argument);
  return true;
}

}  // namespace

Guard::Guard(std::span<char> signal_stack) {
  // The old alternate stack holds the crash's context. We have switched away
  // from it, so the kernel would put the next signal's frame over that context.
  const stack_t stack = {signal_stack.data(), 0, signal_stack.size()};
  Syscall(SYS_sigaltstack, &stack, nullptr);
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGALRM;
  event.sigev_value.sival_ptr = escape;
  event._sigev_un._tid = ThreadId();
  SetAction(SIGALRM, OwnAction(OnAlarm));
  if (ActionOf(SIGALRM).handler == OnAlarm)
    Syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_);
}

void Guard::SetTimer(int64_t milliseconds) const {
  const itimerspec limit = {{}, AsTimespec(milliseconds * kMillisecond)};
  if (timer_ >= 0) Syscall(SYS_timer_settime, timer_, 0, &limit, nullptr);
}

bool Guard::Run(int64_t limit_ms, void (*step)(void*), void* argument) {
  SetTimer(limit_ms);
  const bool is_finished = Attempt(step, argument);
  is_in_step = false;
#ifdef __SANITIZE_ADDRESS__
  // The frames that were abandoned have left their red zones.
  constexpr size_t kStepStackSize = 512 << 10;
  if (!is_finished)
    __asan_unpoison_memory_region(
        static_cast<char*>(__builtin_frame_address(0)) - kStepStackSize,
        kStepStackSize);
#endif
  SetMask(kAllSignals);
  SetTimer(0);
  Discard(SIGALRM);
  return is_finished;
}

__attribute__((no_sanitize("address"))) void Guard::AbandonStep() {
  if (is_in_step) __builtin_longjmp(escape, 1);
}

}  // namespace unspool::crash
