// A report for people. Signal-safe.
#ifndef UNSPOOL_CRASH_FORMAT_REPORT_TEXT_H_
#define UNSPOOL_CRASH_FORMAT_REPORT_TEXT_H_

#include "base/text/text_writer.h"
#include "crash/format/report.h"

namespace unspool::crash {

// The title, the cause and the registers. They need no symbols, so they can go
// out before anything that takes time.
void WriteTextHead(TextWriter& out, const Report& report, TextStyle style);

// The threads, the modules and the last line.
void WriteTextBody(TextWriter& out, const Report& report, TextStyle style);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_REPORT_TEXT_H_
