// Names a report's addresses from symbol tables, with no help from outside.
// Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_SYMBOL_NAMES_H_
#define UNSPOOL_CRASH_HANDLER_SYMBOL_NAMES_H_

#include "crash/gather/report_builder.h"

namespace unspool::crash {

void NameFromSymbols(ReportBuilder& builder);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_SYMBOL_NAMES_H_
