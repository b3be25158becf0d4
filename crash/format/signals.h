// The signals that are crashes.
#ifndef UNSPOOL_CRASH_FORMAT_SIGNALS_H_
#define UNSPOOL_CRASH_FORMAT_SIGNALS_H_

#include "base/os/signals.h"

namespace unspool::crash {

inline constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                        SIGABRT, SIGTRAP, SIGSYS};

inline constexpr SignalMask kCrashMask = [] {
  SignalMask mask = 0;
  for (const int signal : kCrashSignals) mask |= MaskOf(signal);
  return mask;
}();

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_SIGNALS_H_
