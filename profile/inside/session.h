// The sampling of one process: its threads, and the signal handler. None of
// these changes errno.
#ifndef UNSPOOL_PROFILE_INSIDE_SESSION_H_
#define UNSPOOL_PROFILE_INSIDE_SESSION_H_

#include <cstdint>

#include "profile/inside/config.h"
#include "profile/inside/records.h"

namespace unspool::profile {

// Samples no thread yet. Returns 0 or an errno value. A child of fork goes on
// with a ring of its own.
int StartSession(const Config& config);

// Returns once no sample is being taken.
void StopSession();

// The rest do nothing unless a session is started.
bool IsSessionStarted();

// It is dropped when it exits.
void AddCallingThread();

// The first signal comes on the thread's own stack. It stays until
// DropEndedThreads finds that it has ended.
void AddOtherThread(uint32_t thread);
void DropEndedThreads();

// Tells the collector why a thread is left out, unless it has added itself.
void ReportOtherThread(uint32_t thread, ThreadState state);

// Call it after glibc may have started its first thread, which replaces the
// handler.
void KeepSampleHandler();

// These are signal-safe.

// For a child that was forked without the pthread_atfork handlers.
void RestartInForkedChild();

// Each stops sampling for good, and tells the collector why.
void GiveUpCallingThread(ThreadState why);
void GiveUpAllThreads(ThreadState why);

// A signal that is pending at an exec would kill the new program. So this stops
// the calling thread's trigger, and takes those away. If it returns true, call
// AddCallingThread should the exec fail.
bool StopForExec();

// The kernel sends SIGIO if it cannot queue an event's signal. Returns whether
// that explains the one that the calling thread has got, and ends the event.
// Less evidence is needed if the signal would kill.
bool AnswerQueueOverflow(bool would_kill);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_SESSION_H_
