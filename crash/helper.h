// Has the unspool command add lines and inlined calls to a report. Signal-safe.
#ifndef UNSPOOL_CRASH_HELPER_H_
#define UNSPOOL_CRASH_HELPER_H_

#include "crash/draft.h"
#include "crash/settings.h"

namespace unspool::crash {

// What goes wrong becomes a note.
void AskHelper(const Settings& settings, Draft& draft);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HELPER_H_
