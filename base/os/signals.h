// Signal masks and actions, as the kernel has them. glibc would hide its own
// two signals, and sanitizers and other libraries interpose its calls.
// Signal-safe.
#ifndef UNSPOOL_BASE_OS_SIGNALS_H_
#define UNSPOOL_BASE_OS_SIGNALS_H_

#include <csignal>
#include <cstdint>
#include <cstring>

#include "base/syscall.h"

namespace unspool {

using SignalMask = uint64_t;
using Handler = void (*)(int, siginfo_t*, void*);

inline constexpr SignalMask kAllSignals = UINT64_MAX;

constexpr SignalMask MaskOf(int signal) { return uint64_t{1} << (signal - 1); }

// glibc keeps this one for setuid. It lets nobody block or handle it, and
// ignores it from any sender but itself.
inline constexpr int kUnblockableSignal = 33;

// Returns the old mask.
inline SignalMask SetMask(SignalMask mask) {
  SignalMask old = 0;
  Syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
  return old;
}

inline SignalMask PendingSignals() {
  SignalMask pending = 0;
  Syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return pending;
}

// Takes a blocked signal away, if it is pending.
inline void Discard(int signal) {
  const SignalMask mask = MaskOf(signal);
  const timespec no_wait = {};
  Syscall(SYS_rt_sigtimedwait, &mask, nullptr, &no_wait, sizeof mask);
}

struct Action {
  static Action Ignoring() {
    return {reinterpret_cast<Handler>(reinterpret_cast<uintptr_t>(SIG_IGN))};
  }

  bool is_default() const { return handler == nullptr; }
  bool is_ignored() const { return handler == Ignoring().handler; }
  bool has_handler() const { return !is_default() && !is_ignored(); }

  Handler handler = nullptr;
  uint64_t flags = 0;
  void (*restorer)() = nullptr;
  SignalMask mask = 0;
};

inline Action ActionOf(int signal) {
  Action action;
  Syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
  return action;
}

inline void SetAction(int signal, const Action& action) {
  Syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof action.mask);
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_SIGNALS_H_
