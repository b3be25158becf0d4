#include "jitreg/perf_map_scan.h"

#include <algorithm>
#include <optional>

#include "jitreg/perf_file.h"
#include "jitreg/perf_map_reader.h"

namespace unspool::jitreg {

bool ScanPerfMap(const char* path, uint64_t address, const Located& out) {
  constexpr uint64_t kMaxBytes = 32 << 20;
  out.Clear();
  PerfFile map;
  if (!map.Open(path != nullptr ? path : OwnMapPath().c_str()).ok() ||
      (path == nullptr && map.IsStale())) {
    return false;
  }

  char buffer[2048];
  const uint64_t start = map.size() - std::min(map.size(), kMaxBytes);
  PerfMapReader reader(Copier::From(map.file()), {start, map.size()},
                       /*finished=*/false, buffer);
  // That is likely the middle of a line.
  if (start != 0) reader.Next();
  PerfMapLine found;
  while (const std::optional<PerfMapLine> line = reader.Next()) {
    if (line->kind != PerfMapLine::Kind::kEntry) continue;
    if (line->code.Contains(address)) {
      found = *line;
    } else if (!line->code.Intersection(found.code).empty()) {
      found = {};
    }
  }
  if (found.code.empty()) return false;

  if (!out.name.empty()) {
    const size_t stored = std::min(found.name.size(), out.name.size() - 1);
    if (!reader.ReadName(found, out.name.first(stored))) {
      out.Clear();
      return false;
    }
    out.name[stored] = '\0';
  }
  out.location->start = found.code.start;
  out.location->code_size = found.code.size();
  out.location->name_length = found.name.size();
  out.location->source = UNSPOOL_JIT_SOURCE_PERF_MAP;
  return true;
}

}  // namespace unspool::jitreg
