// Names an address from a perf map that was never imported, for a crash
// handler. Signal-safe.
#ifndef UNSPOOL_JITREG_PERF_MAP_SCAN_H_
#define UNSPOOL_JITREG_PERF_MAP_SCAN_H_

#include <cstdint>

#include "jitreg/locate.h"

namespace unspool::jitreg {

// Answers as an import and then Locate would, from the last 32 MiB of the map,
// except that it cannot tell the stale start of a map that has since been
// appended to.
//
// A null `path` is this process's own. Takes one descriptor and under 4 KiB of
// stack.
bool ScanPerfMap(const char* path, uint64_t address, const Located& out);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_MAP_SCAN_H_
