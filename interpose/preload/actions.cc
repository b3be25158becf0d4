#include "interpose/preload/actions.h"

#include <cstring>

#include "base/own_action.h"
#include "base/shared_action.h"
#include "crash/signals.h"
#include "interpose/preload/delivery.h"
#include "interpose/preload/guest.h"
#include "interpose/preload/hook.h"
#include "profile/sampler/session.h"
#include "profile/sampler/trigger.h"

namespace unspool::preload {

namespace {

constexpr int kLastSignal = 64;

SharedAction programs_actions[kLastSignal + 1];
Action crash_action;

bool IsReported(int signal) {
  return duties.reports_crashes && (MaskOf(signal) & crash::kCrashMask) != 0;
}

// Whether we need to see the signal even if the program has no handler for it.
bool IsWatched(int signal) {
  return IsReported(signal) || (duties.records && signal == SIGIO);
}

bool NeedsOurHandler(int signal, const Action& action) {
  if (action.is_ignored()) return IsReported(signal);
  if (action.is_default()) return IsWatched(signal);
  // Any handler may start with faults blocked, as in sigsuspend.
  return duties.reports_crashes || IsWatched(signal) ||
         (action.flags & SA_ONSTACK) != 0 ||
         (action.mask & MaskOf(profile::kSampleSignal)) != 0;
}

void InstallOurHandler(int signal, const Action& action) {
  programs_actions[signal].Store(action);
  Action ours = OwnAction(UnspoolEnterProgramsHandler);
  if (action.has_handler()) {
    ours.flags = action.flags | SA_SIGINFO;
    ours.restorer = action.restorer;
    ours.mask = action.mask & ~MaskOf(profile::kSampleSignal);
  }
  if (IsWatched(signal)) ours.flags &= ~uint64_t{SA_RESETHAND};
  // A handler for it that has no stack left must give a report.
  if (IsReported(signal) && signal == SIGSEGV) ours.flags |= SA_ONSTACK;
  SetAction(signal, ours);
}

// After the program has changed the action, or tried to.
void TakeOverAction(int signal) {
  if (!duties.any() || signal < 1 || signal > kLastSignal || signal == 32 ||
      signal == 33)
    return;
  const Action present = ActionOf(signal);
  if (present.handler != UnspoolEnterProgramsHandler &&
      NeedsOurHandler(signal, present) && !IsBorrowingMemory())
    InstallOurHandler(signal, present);
}

// Turns the kernel's action into the program's, if it is ours.
void Unwrap(Action& action, const Action& programs) {
  if (action.handler != UnspoolEnterProgramsHandler) return;
  // siginterrupt changes this flag where we do not see it.
  const uint64_t restart = programs.has_handler() ? SA_RESTART : 0;
  action = {programs.handler,
            (programs.flags & ~restart) | (action.flags & restart),
            action.restorer, programs.mask};
}

Action ProgramsActionIfValid(int signal) {
  return signal >= 1 && signal <= kLastSignal ? ProgramsAction(signal)
                                              : Action{};
}

int ChangeAction(int (*next)(int, const struct sigaction*, struct sigaction*),
                 int signal, const struct sigaction* action,
                 struct sigaction* old) {
  const Action programs = ProgramsActionIfValid(signal);
  const int result = next(signal, action, old);
  if (result != 0) return result;
  if (action != nullptr) TakeOverAction(signal);
  if (old != nullptr && old->sa_sigaction == UnspoolEnterProgramsHandler) {
    Action shown = {old->sa_sigaction, static_cast<uint32_t>(old->sa_flags)};
    Unwrap(shown, programs);
    old->sa_sigaction = shown.handler;
    old->sa_flags = static_cast<int>(shown.flags);
    std::memcpy(&old->sa_mask, &shown.mask, sizeof shown.mask);
  }
  return 0;
}

// A handler is passed as any other pointer, whatever its arguments.
Handler ChangeHandler(Handler (*next)(int, Handler), int signal,
                      Handler handler) {
  const Action programs = ProgramsActionIfValid(signal);
  const Handler old = next(signal, handler);
  TakeOverAction(signal);
  return old == UnspoolEnterProgramsHandler ? programs.handler : old;
}

}  // namespace

void TakeOverActions(SignalMask inherited) {
  crash_action = ActionOf(SIGSEGV);
  for (const int signal : crash::kCrashSignals) {
    // That stays as it is until the program changes it, since /proc shows it.
    if ((inherited & MaskOf(signal)) != 0) {
      SetAction(signal, Action::Ignoring());
    } else if (duties.reports_crashes) {
      InstallOurHandler(signal, {});
    }
  }
  TakeOverAction(SIGIO);
}

Action ProgramsAction(int signal) { return programs_actions[signal].Load(); }

void ResetAction(int signal) {
  if (!IsWatched(signal)) return;
  if (IsBorrowingMemory()) return SetAction(signal, {});
  InstallOurHandler(signal, {});
}

Handler InstallDefault(int signal) {
  const Action action = IsReported(signal) ? crash_action : Action{};
  SetAction(signal, action);
  return action.handler;
}

SignalMask RevealIgnoredSignals() {
  SignalMask signals = 0;
  for (const int signal : crash::kCrashSignals) {
    if (ProgramsAction(signal).is_ignored() &&
        ActionOf(signal).handler == UnspoolEnterProgramsHandler) {
      SetAction(signal, Action::Ignoring());
      signals |= MaskOf(signal);
    }
  }
  return signals;
}

void HideIgnoredSignals(SignalMask signals) {
  for (const int signal : crash::kCrashSignals) {
    if ((signals & MaskOf(signal)) != 0) TakeOverAction(signal);
  }
}

int64_t ChangeRawAction(int signal, const Action* action, Action* old,
                        size_t mask_size) {
  // glibc refuses this signal, and so only the raw call can take it from us.
  if (duties.records && signal == profile::kSampleSignal && action != nullptr &&
      !IsBorrowingMemory())
    profile::GiveUpAllThreads(profile::kHandlerTaken);
  const Action programs = ProgramsActionIfValid(signal);
  const int64_t result =
      Syscall(SYS_rt_sigaction, signal, action, old, mask_size);
  if (result != 0) return result;
  if (action != nullptr) TakeOverAction(signal);
  if (old != nullptr) Unwrap(*old, programs);
  return 0;
}

#define UNSPOOL_ACTION_HOOK(name)                                     \
  UNSPOOL_HOOK(int, name, int signal, const struct sigaction* action, \
               struct sigaction* old) {                               \
    return ChangeAction(UNSPOOL_NEXT(name), signal, action, old);     \
  }
UNSPOOL_ACTION_HOOK(sigaction)
UNSPOOL_ACTION_HOOK(__sigaction)

#define UNSPOOL_HANDLER_HOOK(name)                             \
  UNSPOOL_HOOK(Handler, name, int number, Handler handler) {   \
    return ChangeHandler(UNSPOOL_NEXT(name), number, handler); \
  }
UNSPOOL_HANDLER_HOOK(signal)
UNSPOOL_HANDLER_HOOK(bsd_signal)
UNSPOOL_HANDLER_HOOK(ssignal)
UNSPOOL_HANDLER_HOOK(sysv_signal)
// What signal is in strict ISO C.
UNSPOOL_HANDLER_HOOK(__sysv_signal)
UNSPOOL_HANDLER_HOOK(sigset)

UNSPOOL_HOOK(int, sigignore, int signal) {
  const int result = UNSPOOL_NEXT(sigignore)(signal);
  TakeOverAction(signal);
  return result;
}

}  // namespace unspool::preload
