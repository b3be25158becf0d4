// Reports on a process that goes on living. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_DUMP_H_
#define UNSPOOL_CRASH_HANDLER_DUMP_H_

#include <csignal>

namespace unspool::crash {

// A signal handler that dumps all threads, with the installed settings.
void OnDumpSignal(int signal, siginfo_t* info, void* context);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_DUMP_H_
