#include "jitreg/perf/map_scan.h"

#include <algorithm>
#include <optional>

namespace unspool::jitreg {

bool OpenOwnPerfMap(PerfFile& map) {
  return map.Open(OwnMapPath().c_str()).ok() && !map.IsStale();
}

PerfMapScan::PerfMapScan(const File& map, uint64_t size)
    : reader_(MemoryReader::From(map),
              {size - std::min<uint64_t>(size, 32 << 20), size},
              /*finished=*/false, buffer_) {}

void PerfMapScan::Find(std::span<Match> matches) {
  // That is likely the middle of a line.
  if (reader_.offset() != 0) reader_.Next();
  while (const std::optional<PerfMapLine> line = reader_.Next()) {
    if (line->kind != PerfMapLine::Kind::kEntry) continue;
    const auto is_evicted = [&](const Match& match) {
      return !match.line.code.Intersection(line->code).empty();
    };
    auto next = std::ranges::lower_bound(matches, line->code.start, {},
                                         &Match::address);
    for (auto below = next; below != matches.begin() && is_evicted(below[-1]);)
      (--below)->line = {};
    for (; next != matches.end() && line->code.Contains(next->address); ++next)
      next->line = *line;
    for (; next != matches.end() && is_evicted(*next); ++next) next->line = {};
  }
}

std::string_view PerfMapScan::NameOf(const Match& match,
                                     std::span<char> storage) const {
  const std::span<char> name =
      storage.first(std::min(match.line.name.size(), storage.size()));
  return !name.empty() && reader_.ReadName(match.line, name)
             ? std::string_view(name.data(), name.size())
             : "";
}

}  // namespace unspool::jitreg
