// Stands in front of the calls that make any system call, for those that other
// hooks must hear of.
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <cerrno>

#include "interpose/preload/actions.h"
#include "interpose/preload/alternate_stacks.h"
#include "interpose/preload/guest.h"
#include "interpose/preload/hook.h"
#include "interpose/preload/masks.h"
#include "interpose/preload/processes.h"
#include "profile/heap/recorder.h"
#include "profile/inside/seccomp.h"
#include "profile/inside/session.h"

namespace unspool::preload {
namespace {

long AsLibcResult(int64_t result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

// With a null filter, or strict mode with flags, a program only asks what the
// kernel has.
bool EntersSandbox(const profile::FilterCall& call) {
  const auto operation = static_cast<int>(call.operation);
  if (call.number == SYS_prctl)
    return operation == PR_SET_SECCOMP &&
           (call.mode_or_flags == SECCOMP_MODE_STRICT || call.program != 0);
  return operation == SECCOMP_SET_MODE_FILTER
             ? call.program != 0
             : operation == SECCOMP_SET_MODE_STRICT && call.mode_or_flags == 0;
}

[[gnu::noinline]] void NoticeFilter(profile::FilterCall call) {
  using profile::Allowance;
  if (!duties.any() || !EntersSandbox(call) || IsBorrowingMemory()) return;
  profile::TryNewSeccompFilter(call);
  if (!profile::TriedFiltersAllow(Allowance::kTimers)) {
    profile::GiveUpAllThreads(profile::kInSandbox);
    profile::AbandonHeapRecorder();
  }
  if (!profile::TriedFiltersAllow(Allowance::kAlternateStacks)) StandDown();
}

[[gnu::noinline]] long ExecByNumber(long number, long a, long b, long c, long d,
                                    long e) {
  const Handover handover(Handover::Kind::kExec);
  return AsLibcResult(Syscall(number, a, b, c, d, e));
}

}  // namespace

// Other calls are passed on by a jump: a clone may come back on another stack.
UNSPOOL_HOOK(long, syscall, long number, long a, long b, long c, long d, long e,
             long f) {
  switch (duties.any() ? number : -1) {
    case SYS_execve:
    case SYS_execveat:
      return ExecByNumber(number, a, b, c, d, e);
    case SYS_rt_sigaction:
      return AsLibcResult(ChangeRawAction(static_cast<int>(a),
                                          reinterpret_cast<Action*>(b),
                                          reinterpret_cast<Action*>(c), d));
    case SYS_rt_sigprocmask:
      // With no valid operation, it is a probe of whether memory is readable.
      if (static_cast<unsigned>(a) > SIG_SETMASK) break;
      return AsLibcResult(
          WithMaskRevealed([&] { return Syscall(number, a, b, c, d); }));
    case SYS_sigaltstack:
      return AsLibcResult(ChangeAlternateStack(reinterpret_cast<stack_t*>(a),
                                               reinterpret_cast<stack_t*>(b)));
    case SYS_prctl:
    case SYS_seccomp:
      NoticeFilter({number, a, b, c});
      break;
    default:
      break;
  }
  return UNSPOOL_NEXT(syscall)(number, a, b, c, d, e, f);
}

UNSPOOL_HOOK(int, prctl, int option, long b, long c, long d, long e) {
  NoticeFilter({SYS_prctl, option, b, c});
  return UNSPOOL_NEXT(prctl)(option, b, c, d, e);
}

}  // namespace unspool::preload
