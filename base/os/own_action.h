// The signal action of our handlers. Signal-safe.
//
// It goes to the kernel without libc's sigaction. ThreadSanitizer's version of
// that leaves its own handler in place and has it call ours, so the earlier
// handler that ours calls in turn would be ours again.
#ifndef UNSPOOL_BASE_OS_OWN_ACTION_H_
#define UNSPOOL_BASE_OS_OWN_ACTION_H_

#include "base/os/signals.h"

namespace unspool::cpu {

// The code that a handler returns to. Null where the kernel supplies it.
extern "C" void (*const kUnspoolSignalReturn)();

}  // namespace unspool::cpu

namespace unspool {

// `handler` runs with all signals blocked, on the alternate stack.
inline Action OwnAction(Handler handler) {
  // SA_RESTORER, which glibc keeps to itself.
  constexpr uint64_t kHasRestorer = 0x04000000;
  return {handler,
          SA_SIGINFO | SA_ONSTACK | SA_RESTART |
              (cpu::kUnspoolSignalReturn != nullptr ? kHasRestorer : 0),
          cpu::kUnspoolSignalReturn, kAllSignals};
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_OWN_ACTION_H_
