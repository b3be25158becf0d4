// A report for machines, on one line. Signal-safe.
#ifndef UNSPOOL_CRASH_FORMAT_REPORT_JSON_H_
#define UNSPOOL_CRASH_FORMAT_REPORT_JSON_H_

#include <span>

#include "base/text/text_writer.h"
#include "crash/format/report.h"

namespace unspool::crash {

void WriteJson(TextWriter& out, const Report& report);

// The value of a frame's "symbols".
void WriteJsonSymbols(TextWriter& out, std::span<const SourcePlace> places);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_REPORT_JSON_H_
