#include "interpose/preload/masks.h"

#include <cstring>
#include <optional>

#include "crash/format/signals.h"
#include "interpose/preload/hook.h"

namespace unspool::preload {
namespace {

// abort unblocks its own signal.
constexpr SignalMask kFaults = crash::kCrashMask & ~MaskOf(SIGABRT);

// A program blocks both of these, as part of a full set, or neither. A disguise
// blocks just one, so no mask of the program's own is taken for it.
constexpr SignalMask kMark = MaskOf(kDisguiseSignal);
constexpr SignalMask kCountermark = MaskOf(61);

// The kernel never has these in a mask.
constexpr SignalMask kUnblockable = MaskOf(SIGKILL) | MaskOf(SIGSTOP);

SignalMask RealMask() {
  SignalMask mask = 0;
  Syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  return mask;
}

// Returns the real mask for `shown`.
SignalMask Disguise(GuestThread& thread, SignalMask shown) {
  if ((shown & kFaults) != 0) {
    SignalMask real = (shown & ~(kFaults | kMark)) |
                      ((shown & kCountermark) != 0 ? 0 : kMark);
    // The thread may come back to a real mask unseen, so each keeps its
    // meaning. If this one is taken, the rarer faults stay blocked to make it
    // differ.
    for (const int signal :
         {SIGSYS, SIGTRAP, SIGFPE, SIGILL, SIGBUS, SIGSEGV}) {
      if (ShownMask(thread, real) == real)
        thread.disguises[thread.next_disguise++ % std::size(thread.disguises)] =
            {real, shown};
      if (ShownMask(thread, real) == shown) return real;
      real |= shown & MaskOf(signal);
    }
  }
  for (DisguisedMask& disguise : thread.disguises) {
    if (disguise.real == shown) disguise = {};
  }
  return shown;
}

GuestThread* ThreadWithMasks() {
  return duties.reports_crashes ? GuestThread::Own() : nullptr;
}

SignalMask BitsOf(const sigset_t& set) {
  SignalMask bits = 0;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

using MaskFunction = int(int, const sigset_t*, sigset_t*);

int ChangeMask(MaskFunction* next, int how, const sigset_t* given,
               sigset_t* old) {
  GuestThread* thread = ThreadWithMasks();
  if (thread == nullptr ||
      (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
    return next(how, given, old);
  const SignalMask old_real = RealMask();
  const SignalMask old_shown = ShownMask(*thread, old_real);
  // glibc lets nobody block its own two signals, 32 and 33.
  const SignalMask change =
      given == nullptr
          ? 0
          : BitsOf(*given) & ~(kUnblockable | MaskOf(32) | MaskOf(33));
  const SignalMask shown = given == nullptr     ? old_shown
                           : how == SIG_BLOCK   ? old_shown | change
                           : how == SIG_UNBLOCK ? old_shown & ~change
                                                : change;
  const bool is_plain = old_shown == old_real && (shown & kFaults) == 0 &&
                        ShownMask(*thread, shown) == shown;
  if (is_plain) return next(how, given, old);

  int result = 0;
  if (given != nullptr) {
    const SignalMask real =
        IsBorrowingMemory() ? shown : Disguise(*thread, shown);
    sigset_t set = {};
    std::memcpy(&set, &real, sizeof real);
    result = next(SIG_SETMASK, &set, nullptr);
  }
  if (old != nullptr) std::memcpy(old, &old_shown, sizeof old_shown);
  return result;
}

}  // namespace

SignalMask ShownMask(const GuestThread& thread, SignalMask real) {
  for (const DisguisedMask& disguise : thread.disguises) {
    if (disguise.real == real) return disguise.shown;
  }
  return real;
}

void UnblockFaults() {
  GuestThread* thread = ThreadWithMasks();
  if (thread == nullptr) return;
  const SignalMask real = RealMask();
  if ((real & kFaults) != 0 && ShownMask(*thread, real) == real &&
      !IsBorrowingMemory())
    SetMask(Disguise(*thread, real));
}

std::optional<SignalMask> MaskForHandler(GuestThread* thread,
                                         SignalMask interrupted,
                                         SignalMask added,
                                         bool is_all_blocked) {
  added &= ~kUnblockable;
  if (thread == nullptr || !duties.reports_crashes)
    return is_all_blocked ? std::optional(interrupted | added) : std::nullopt;
  const SignalMask shown = ShownMask(*thread, interrupted) | added;
  if (is_all_blocked) return Disguise(*thread, shown);
  // In sigsuspend and its kin, the kernel starts from another mask.
  const SignalMask real = RealMask();
  const SignalMask wanted =
      Disguise(*thread, real == (interrupted | added) ? shown : real);
  return wanted != real ? std::optional(wanted) : std::nullopt;
}

SignalMask RevealMask() {
  const SignalMask real = RealMask();
  if (const GuestThread* thread = ThreadWithMasks();
      thread != nullptr && ShownMask(*thread, real) != real)
    SetMask(ShownMask(*thread, real));
  return real;
}

UNSPOOL_HOOK(int, sigprocmask, int how, const sigset_t* given, sigset_t* old) {
  return ChangeMask(UNSPOOL_NEXT(sigprocmask), how, given, old);
}

UNSPOOL_HOOK(int, pthread_sigmask, int how, const sigset_t* given,
             sigset_t* old) {
  return ChangeMask(UNSPOOL_NEXT(pthread_sigmask), how, given, old);
}

UNSPOOL_HOOK(int, sigblock, int mask) {
  return WithMaskRevealed([&] { return UNSPOOL_NEXT(sigblock)(mask); });
}

UNSPOOL_HOOK(int, sigsetmask, int mask) {
  return WithMaskRevealed([&] { return UNSPOOL_NEXT(sigsetmask)(mask); });
}

UNSPOOL_HOOK(int, sighold, int signal) {
  return WithMaskRevealed([&] { return UNSPOOL_NEXT(sighold)(signal); });
}

UNSPOOL_HOOK(int, sigrelse, int signal) {
  return WithMaskRevealed([&] { return UNSPOOL_NEXT(sigrelse)(signal); });
}

}  // namespace unspool::preload
