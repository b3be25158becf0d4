// A perf map: imported whole, imported as it grows, and scanned as in a crash.
#include <vector>

#include "fuzz/perf_file.h"
#include "fuzz/record_check.h"
#include "jitreg/perf_file.h"
#include "jitreg/perf_map_reader.h"
#include "jitreg/perf_map_scan.h"

namespace unspool::fuzz {
namespace {

std::vector<uint64_t> StartsIn(Input input) {
  const Memory file = {input};
  char buffer[16];
  jitreg::PerfMapReader reader(Copier::From(file), file.range(), false, buffer);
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

void CompareWithScan(uint64_t address) {
  const JitName imported = JitName::At(address);
  unspool_jit_location location = {};
  char name[64];
  FUZZ_CHECK(jitreg::ScanPerfMap(nullptr, address, {&location, name, {}}) ==
             imported.is_found);
  FUZZ_CHECK(name == imported.name &&
             location.start == imported.location.start);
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
  for (size_t i = 0; i < starts.size(); i += 1 + starts.size() / 2)
    CompareWithScan(starts[i]);
  for (const uint64_t start : starts)
    DropRecord(UNSPOOL_JIT_SOURCE_PERF_MAP, start);
}

}  // namespace unspool::fuzz
