#include "crash/handler/earlier_handlers.h"

#include <unistd.h>

#include "base/os/own_action.h"
#include "base/os/shared_action.h"
#include "crash/handler/libc_abort.h"

namespace unspool::crash {
namespace {

SharedAction earlier_actions[SIGSYS + 1];
Handler own_handler = nullptr;

// With the mask that the kernel would have set.
void Call(const Action& action, int signal, siginfo_t* info,
          ucontext_t* context) {
  SignalMask mask = 0;
  std::memcpy(&mask, &context->uc_sigmask, sizeof mask);
  const SignalMask ours =
      SetMask(mask | action.mask |
              ((action.flags & SA_NODEFER) != 0 ? 0 : MaskOf(signal)));
  // One without SA_SIGINFO ignores the other arguments.
  action.handler(signal, info, context);
  SetMask(ours);
}

// Under unspool run, libc's syscall tells the program's own action where the
// kernel has the preload's, which would report the crash a second time.
Action ProgramsActionOf(int signal) {
  Action action;
  syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
  return action;
}

}  // namespace

void TakeCrashSignals(Handler handler) {
  const bool is_first = own_handler == nullptr;
  own_handler = handler;
  for (const int signal : kCrashSignals) {
    const Action present = ProgramsActionOf(signal);
    if (!is_first && present.has_handler()) continue;
    earlier_actions[signal].Store(present);
    SetAction(signal, OwnAction(handler));
  }
}

bool PassToEarlierHandler(int signal, siginfo_t* info, ucontext_t* context) {
  SharedAction& earlier = earlier_actions[signal];
  const Action action = earlier.Load();
  if (action.is_default()) return false;
  // The kernel does not let a fault be ignored.
  if (action.is_ignored())
    return info->si_code <= 0 && !IsRaisedByAbort(*info, context);

  if ((action.flags & SA_RESETHAND) != 0) earlier.Store({});
  Call(action, signal, info, context);
  // The earlier handler has uninstalled itself. If it repaired nothing, the
  // fault recurs and we report it.
  if (const Action left = ActionOf(signal); !left.has_handler()) {
    earlier.Store(left);
    SetAction(signal, OwnAction(own_handler));
  }
  if (earlier.Load().is_default() && (PendingSignals() & MaskOf(signal)) != 0) {
    // It has raised the signal again, to die of it.
    Discard(signal);
    return false;
  }
  return !IsRaisedByAbort(*info, context);
}

}  // namespace unspool::crash
