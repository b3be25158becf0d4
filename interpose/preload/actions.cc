#include "interpose/preload/actions.h"

#include <atomic>
#include <cstring>
#include <optional>

#include "base/os/own_action.h"
#include "base/os/shared_action.h"
#include "crash/format/signals.h"
#include "interpose/preload/delivery.h"
#include "interpose/preload/guest.h"
#include "interpose/preload/hook.h"
#include "interpose/preload/masks.h"
#include "profile/inside/session.h"
#include "profile/inside/trigger.h"

namespace unspool::preload {

namespace {

constexpr int kLastSignal = 64;

SharedAction programs_actions[kLastSignal + 1];
Action crash_action;

// These order no other data.
enum class Wrapping : uint8_t {
  kNone,
  kOurs,
  // A handler that was installed behind our back has ours as the one to call
  // next. So ours must keep its meaning, or the chain would become a loop.
  kFrozen
};
std::atomic<Wrapping> wrappings[kLastSignal + 1];
std::atomic<bool> has_go_runtime = false;

bool IsValid(int signal) { return signal >= 1 && signal <= kLastSignal; }

// As setsig makes it, in Go's runtime/os_linux.go.
bool IsGosAction(const Action& action) {
  constexpr uint64_t kFlags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  return (action.flags & kFlags) == kFlags &&
         action.mask >> 33 == kAllSignals >> 33;
}

bool IsReported(int signal) {
  return duties.reports_crashes && (MaskOf(signal) & crash::kCrashMask) != 0;
}

// Whether we need to see the signal even if the program has no handler for it.
bool IsWatched(int signal) {
  return IsReported(signal) || (duties.records && signal == SIGIO) ||
         (duties.reports_crashes && signal == kDisguiseSignal);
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
  if (StartsOnOurStack(signal, action)) {
    ours.flags |= SA_ONSTACK;
    // A second handler would find itself on our stack, and stay there.
    ours.mask = ~MaskOf(profile::kSampleSignal);
  }
  if (signal == SIGSEGV && IsGosAction(action)) has_go_runtime = true;
  wrappings[signal] = Wrapping::kOurs;
  SetAction(signal, ours);
}

// After the program has changed the action, or tried to.
void TakeOverAction(int signal) {
  if (!duties.any() || !IsValid(signal) || signal == 32 || signal == 33 ||
      IsBorrowingMemory())
    return;
  const Action present = ActionOf(signal);
  if (present.handler == UnspoolEnterProgramsHandler ||
      (present.has_handler() && wrappings[signal] == Wrapping::kFrozen))
    return;
  wrappings[signal] = Wrapping::kNone;
  if (NeedsOurHandler(signal, present)) InstallOurHandler(signal, present);
}

// Lives while the program changes an action. A handler that did the same in
// between would have its change undone.
class ActionChange {
 public:
  explicit ActionChange(int signal) : signal_(signal) {
    if (!duties.any() || !IsValid(signal)) return;
    const SignalMask others = ~crash::kCrashMask;
    Syscall(SYS_rt_sigprocmask, SIG_BLOCK, &others, &old_mask_.emplace(),
            sizeof others);
    const Action present = ActionOf(signal);
    if (present.has_handler() &&
        present.handler != UnspoolEnterProgramsHandler &&
        wrappings[signal] == Wrapping::kOurs && !IsBorrowingMemory())
      wrappings[signal] = Wrapping::kFrozen;
  }
  ~ActionChange() {
    if (!old_mask_) return;
    TakeOverAction(signal_);
    SetMask(*old_mask_);
  }
  ActionChange(const ActionChange&) = delete;
  ActionChange& operator=(const ActionChange&) = delete;

 private:
  int signal_;
  std::optional<SignalMask> old_mask_;
};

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
  return IsValid(signal) ? ProgramsAction(signal) : Action{};
}

int ChangeAction(int (*next)(int, const struct sigaction*, struct sigaction*),
                 int signal, const struct sigaction* action,
                 struct sigaction* old) {
  const ActionChange change(action != nullptr ? signal : 0);
  const Action programs = ProgramsActionIfValid(signal);
  const int result = next(signal, action, old);
  if (result != 0) return result;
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
Handler SetHandler(Handler (*next)(int, Handler), int signal, Handler handler) {
  const Action programs = ProgramsActionIfValid(signal);
  const Handler old = next(signal, handler);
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
  TakeOverAction(kDisguiseSignal);
}

void RestoreProgramsActions() {
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    Action action = ActionOf(signal);
    if (action.handler != UnspoolEnterProgramsHandler) continue;
    Unwrap(action, ProgramsAction(signal));
    SetAction(signal, action);
  }
}

bool StartsOnOurStack(int signal, const Action& action) {
  // A handler of SIGSEGV that has no stack left must give a report, and to tell
  // abort from raise takes a walk.
  return (action.flags & SA_ONSTACK) != 0 ||
         (IsReported(signal) && (signal == SIGSEGV || signal == SIGABRT));
}

bool HasGoRuntime() { return has_go_runtime; }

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
  const ActionChange change(action != nullptr ? signal : 0);
  const Action programs = ProgramsActionIfValid(signal);
  const int64_t result =
      Syscall(SYS_rt_sigaction, signal, action, old, mask_size);
  if (result != 0) return result;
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

#define UNSPOOL_HANDLER_HOOK(name)                           \
  UNSPOOL_HOOK(Handler, name, int number, Handler handler) { \
    const ActionChange change(number);                       \
    return SetHandler(UNSPOOL_NEXT(name), number, handler);  \
  }
UNSPOOL_HANDLER_HOOK(signal)
UNSPOOL_HANDLER_HOOK(bsd_signal)
UNSPOOL_HANDLER_HOOK(ssignal)
UNSPOOL_HANDLER_HOOK(sysv_signal)
// What signal is in strict ISO C.
UNSPOOL_HANDLER_HOOK(__sysv_signal)

// It reads and changes the mask too.
UNSPOOL_HOOK(Handler, sigset, int signal, Handler handler) {
  const Handler old = WithMaskRevealed(
      [&] { return SetHandler(UNSPOOL_NEXT(sigset), signal, handler); });
  TakeOverAction(signal);
  return old;
}

UNSPOOL_HOOK(int, sigignore, int signal) {
  const ActionChange change(signal);
  return UNSPOOL_NEXT(sigignore)(signal);
}

}  // namespace unspool::preload
