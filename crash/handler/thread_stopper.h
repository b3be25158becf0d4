// Stops the other threads of a process that has crashed, for good. Without a
// handler they would be dead by now, so they must not exit, exec or commit
// anything while the report is made. Signal-safe.
//
// It needs no list of threads. Timers keep sending kUnblockableSignal to the
// process, the kernel picks a thread that does not block it, and that thread
// then blocks it for ever. So a thread that starts later is stopped too.
#ifndef UNSPOOL_CRASH_HANDLER_THREAD_STOPPER_H_
#define UNSPOOL_CRASH_HANDLER_THREAD_STOPPER_H_

#include <ucontext.h>

#include <cstdint>

namespace unspool::crash {

struct StoppedThread {
  // 0 unless it has crashed.
  int signal;
  const ucontext_t* context;
};

// For the thread that reports, which must keep kUnblockableSignal blocked.
void StopOtherThreads();

// Whether that has been called in this process.
bool AreThreadsStopping();

// For a thread that has crashed while another reports.
[[noreturn]] void StopThisThread(const StoppedThread& thread);

// Null if it has not stopped yet.
const StoppedThread* FindStoppedThread(uint32_t id);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_THREAD_STOPPER_H_
