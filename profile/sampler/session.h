// The sampling of one process: its threads, and the signal handler.
#ifndef UNSPOOL_PROFILE_SAMPLER_SESSION_H_
#define UNSPOOL_PROFILE_SAMPLER_SESSION_H_

#include <cstdint>

#include "profile/sampler/config.h"

namespace unspool::profile {

// Samples no thread yet. Returns 0 or an errno value. A forked child goes on
// with a ring of its own.
int StartSession(const Config& given);

// Returns once no sample is being taken.
void StopSession();

bool IsSessionStarted();

// It is dropped when it exits.
void AddCallingThread();

// Adds those that are new, but for the caller, and drops those that have ended.
void AddOtherThreads();

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_SAMPLER_SESSION_H_
