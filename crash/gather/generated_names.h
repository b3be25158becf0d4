// Names a report's addresses from what JITs have told. Each call is for those
// that still have no name. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_GENERATED_NAMES_H_
#define UNSPOOL_CRASH_GATHER_GENERATED_NAMES_H_

#include <cstdint>

#include "base/os/file.h"
#include "crash/gather/report_builder.h"
#include "unwind/address_space.h"

namespace unspool::crash {

void NameGeneratedCode(AddressSpace& space, ReportBuilder& builder);

// From the first `size` bytes of the map.
void NameFromPerfMap(const File& map, uint64_t size, ReportBuilder& builder);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_GENERATED_NAMES_H_
