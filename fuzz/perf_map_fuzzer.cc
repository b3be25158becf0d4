// A perf map: imported whole, imported as it grows, and scanned as in a crash.
#include <vector>

#include "fuzz/perf_file.h"
#include "fuzz/record_check.h"
#include "jitreg/perf/map_reader.h"
#include "jitreg/perf/map_scan.h"
#include "jitreg/perf/perf_file.h"

namespace unspool::fuzz {
namespace {

std::vector<uint64_t> StartsIn(Input input) {
  const Memory file = {input};
  char buffer[16];
  jitreg::PerfMapReader reader(MemoryReader::From(file), file.range(), false,
                               buffer);
  std::vector<uint64_t> starts;
  while (const auto line = reader.Next()) {
    if (line->kind != jitreg::PerfMapLine::Kind::kEntry) continue;
    char first = 0;
    FUZZ_CHECK(reader.ReadName(*line, {&first, 1}) &&
               first == AsText(input)[line->name.start]);
    starts.push_back(line->code.start);
  }
  return starts;
}

void CompareWithScan(std::vector<uint64_t> addresses) {
  std::ranges::sort(addresses);
  std::vector<jitreg::PerfMapScan::Match> matches(addresses.size());
  for (size_t i = 0; i < matches.size(); ++i) matches[i].address = addresses[i];
  jitreg::PerfFile map;
  FUZZ_CHECK(jitreg::OpenOwnPerfMap(map));
  jitreg::PerfMapScan scan(map.file(), map.size());
  scan.Find(matches);
  for (const auto& match : matches) {
    const JitName imported = JitName::At(match.address);
    char name[63];
    FUZZ_CHECK(match.line.code.empty() != imported.is_found &&
               scan.NameOf(match, name) == imported.name &&
               match.line.code.start == imported.location.start);
  }
}

}  // namespace

void Fuzz(Input input) {
  static const GrowingFile map(jitreg::OwnMapPath().c_str(), UNSPOOL_PERF_MAP);
  const StepLimit limit(2'000'000 + 4000 * input.size());
  const std::vector<uint64_t> starts = StartsIn(input);
  const unspool_perf_report whole = map.Import(input, 1, true);
  FUZZ_CHECK(whole.entries == starts.size());
  for (const uint64_t start : starts)
    DropRecord(UNSPOOL_JIT_SOURCE_PERF_MAP, start);

  FUZZ_CHECK(HaveSameCounts(map.Import(input, 3, false), whole));
  CompareWithScan(starts);
  for (const uint64_t start : starts)
    DropRecord(UNSPOOL_JIT_SOURCE_PERF_MAP, start);
}

}  // namespace unspool::fuzz
