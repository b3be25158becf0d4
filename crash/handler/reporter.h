// Makes and writes one report. Call it on a workspace's stack, with all signals
// blocked. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_REPORTER_H_
#define UNSPOOL_CRASH_HANDLER_REPORTER_H_

#include <ucontext.h>

#include <csignal>
#include <span>

#include "crash/handler/guard.h"
#include "crash/handler/settings.h"

namespace unspool::crash {

struct ReportTrigger {
  // The calling thread's.
  const ucontext_t* context;
  // Whether that is from getcontext, in a function that is not to be shown.
  bool is_own_call = false;
  // Both null for a dump.
  const siginfo_t* crash = nullptr;
  Guard* guard = nullptr;
};

// Returns 0, or why the report could not be written.
int MakeReport(const Settings& settings, const ReportTrigger& trigger,
               std::span<char> memory);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_REPORTER_H_
