// What equal crashes have in common. Signal-safe.
#ifndef UNSPOOL_CRASH_FORMAT_FINGERPRINT_H_
#define UNSPOOL_CRASH_FORMAT_FINGERPRINT_H_

#include <cstdint>

#include "crash/format/report.h"

namespace unspool::crash {

// Of a report that has a fault. Fleets keep these, so what goes into it must
// not change: docs/crash-format.md says what does.
uint64_t FingerprintOf(const Report& report);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_FINGERPRINT_H_
