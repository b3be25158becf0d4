#include "interpose/preload/masks.h"

#include <cstring>
#include <optional>

#include "crash/signals.h"
#include "interpose/preload/hook.h"

namespace unspool::preload {
namespace {

// abort unblocks its own signal.
constexpr SignalMask kFaults = crash::kCrashMask & ~MaskOf(SIGABRT);

// Every disguise blocks this signal, which nothing sends. That tells it from
// the mask that blocks no fault and is otherwise the same.
constexpr SignalMask kDisguiseMark = MaskOf(SIGSTKFLT);

// The kernel never has these in a mask.
constexpr SignalMask kUnblockable = MaskOf(SIGKILL) | MaskOf(SIGSTOP);

SignalMask RealMask() {
  SignalMask mask = 0;
  Syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  return mask;
}

SignalMask Shown(const GuestThread& thread, SignalMask real) {
  for (const DisguisedMask& disguise : thread.disguises) {
    if (disguise.real == real && disguise.shown != 0) return disguise.shown;
  }
  return real;
}

SignalMask WithoutFaults(SignalMask shown) {
  return (shown & kFaults) == 0 ? shown : (shown & ~kFaults) | kDisguiseMark;
}

void Remember(GuestThread& thread, SignalMask real, SignalMask shown) {
  if (Shown(thread, real) == shown) return;
  for (DisguisedMask& disguise : thread.disguises) {
    if (disguise.real == real) disguise = {};
  }
  if (real != shown)
    thread.disguises[thread.next_disguise++ % std::size(thread.disguises)] = {
        real, shown};
}

// Returns the real mask for `shown`. `earlier` is one that the thread may come
// back to unseen, and must keep its meaning.
SignalMask Disguise(GuestThread& thread, SignalMask shown,
                    std::optional<SignalMask> earlier) {
  SignalMask real = WithoutFaults(shown);
  if (real == earlier && Shown(thread, real) != shown) real = shown;
  Remember(thread, real, shown);
  return real;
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
  const SignalMask old_shown = Shown(*thread, old_real);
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
                        Shown(*thread, shown) == shown;
  if (is_plain) return next(how, given, old);

  int result = 0;
  if (given != nullptr) {
    const SignalMask real =
        IsBorrowingMemory()
            ? shown
            : Disguise(*thread, shown,
                       old_shown == old_real ? std::optional(old_real)
                                             : std::nullopt);
    sigset_t set = {};
    std::memcpy(&set, &real, sizeof real);
    result = next(SIG_SETMASK, &set, nullptr);
  }
  if (old != nullptr) std::memcpy(old, &old_shown, sizeof old_shown);
  return result;
}

}  // namespace

SignalMask HiddenSignals(const GuestThread& thread, SignalMask real) {
  return Shown(thread, real) & ~real;
}

void UnblockFaults() {
  GuestThread* thread = ThreadWithMasks();
  if (thread == nullptr) return;
  const SignalMask real = RealMask();
  if ((real & kFaults) != 0 && !IsBorrowingMemory())
    SetMask(Disguise(*thread, real, std::nullopt));
}

void UnblockFaultsInHandler(GuestThread& thread, SignalMask interrupted) {
  const SignalMask real = RealMask();
  // In sigsuspend and its kin, the kernel starts from another mask.
  const SignalMask shown = (real & interrupted) == interrupted
                               ? real | HiddenSignals(thread, interrupted)
                               : real;
  if ((shown & kFaults) == 0) return;
  if (const SignalMask wanted = Disguise(thread, shown, interrupted);
      wanted != real)
    SetMask(wanted);
}

SignalMask RevealMask() {
  const SignalMask real = RealMask();
  if (const GuestThread* thread = ThreadWithMasks();
      thread != nullptr && Shown(*thread, real) != real)
    SetMask(Shown(*thread, real));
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
