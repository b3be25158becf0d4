// Names addresses from a perf map that was never imported, for a report.
// Signal-safe.
#ifndef UNSPOOL_JITREG_PERF_MAP_SCAN_H_
#define UNSPOOL_JITREG_PERF_MAP_SCAN_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "jitreg/perf/map_reader.h"
#include "jitreg/perf/perf_file.h"

namespace unspool::jitreg {

// False if this process has none, or has only that of an earlier process.
bool OpenOwnPerfMap(PerfFile& map);

// Answers as an import would, from the last 32 MiB of the map, except that it
// cannot tell the stale start of a map that has since been appended to.
class PerfMapScan {
 public:
  struct Match {
    uint64_t address = 0;
    // Its code is empty if no line has the address.
    PerfMapLine line = {};
  };

  // Only the first `size` bytes count.
  PerfMapScan(const File& map, uint64_t size);
  PerfMapScan(const PerfMapScan&) = delete;
  PerfMapScan& operator=(const PerfMapScan&) = delete;

  // Reads the map, so call it once. `matches` are in order of address.
  void Find(std::span<Match> matches);

  // As much of it as fits.
  std::string_view NameOf(const Match& match, std::span<char> storage) const;

 private:
  char buffer_[2048];
  PerfMapReader reader_;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_MAP_SCAN_H_
