// Has the unspool command add lines and inlined calls to a report. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_HELPER_H_
#define UNSPOOL_CRASH_HANDLER_HELPER_H_

#include "crash/gather/report_builder.h"
#include "crash/handler/settings.h"

namespace unspool::crash {

// What goes wrong becomes a note.
void AskHelper(const Settings& settings, ReportBuilder& builder);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_HELPER_H_
