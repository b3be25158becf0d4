// Gives the handlers that were there before ours the first turn. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_EARLIER_HANDLERS_H_
#define UNSPOOL_CRASH_HANDLER_EARLIER_HANDLERS_H_

#include <csignal>

#include "crash/format/signals.h"

namespace unspool::crash {

// Installs `handler` for the crash signals. When called again, it takes back
// only those that have been reset: a later handler may chain to ours, and ours
// to it would never end.
void TakeCrashSignals(Handler handler);

// Returns true if the program can go on, and false if this is a crash.
bool PassToEarlierHandler(int signal, siginfo_t* info, ucontext_t* context);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_EARLIER_HANDLERS_H_
