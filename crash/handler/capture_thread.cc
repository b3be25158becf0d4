// unspool_capture_thread: pauses one thread, and walks its stack.
#include <unspool/crash.h>

#include <cerrno>

#include "base/os/clock.h"
#include "base/os/signals.h"
#include "crash/handler/thread_pauser.h"

int unspool_capture_thread(int thread_id, uint32_t timeout_ms,
                           unspool_frame* frames, int max,
                           unspool_result* result) {
  using unspool::Milliseconds;
  const auto thread = static_cast<uint32_t>(thread_id);
  if (thread_id <= 0 || thread == unspool::ThreadId() || max < 0 ||
      (frames == nullptr && max != 0) || result == nullptr)
    return EINVAL;
  const auto exists = [&] {
    return unspool::Syscall(SYS_tgkill, unspool::ProcessId(), thread, 0) !=
           -ESRCH;
  };
  if (!exists()) return ESRCH;
  const int64_t deadline = Milliseconds(CLOCK_MONOTONIC) + timeout_ms;
  int error = ETIMEDOUT;
  // Between tries this thread takes signals, since the pause that is under way
  // may be asking it.
  unspool::WaitUntil(timeout_ms, [&] {
    const unspool::SignalMask mask = unspool::SetMask(unspool::kAllSignals);
    unspool::crash::ThreadPauser pauser;
    const bool is_started = pauser.TryStart(thread);
    if (is_started) {
      pauser.AwaitAnswers(deadline - Milliseconds(CLOCK_MONOTONIC));
      if (const ucontext_t* const context = pauser.AnswerOf(0).context) {
        *result = unspool_capture_context(context, frames, max, 0, 0);
        error = 0;
      }
      pauser.Dismiss();
    }
    unspool::SetMask(mask);
    return is_started;
  });
  return error == 0 || exists() ? error : ESRCH;
}
