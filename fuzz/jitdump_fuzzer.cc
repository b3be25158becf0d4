// A jitdump: imported whole, and as it grows.
#include <sys/mman.h>

#include <vector>

#include "base/memory/checked_memory.h"
#include "fuzz/perf_file.h"
#include "fuzz/record_check.h"
#include "jitreg/code_check.h"
#include "jitreg/perf/jitdump_reader.h"
#include "jitreg/perf/perf_file.h"
#include "jitreg/registry/registry.h"

namespace unspool::fuzz {
namespace {

constexpr unspool_jit_source kSource = UNSPOOL_JIT_SOURCE_JITDUMP;
// Seeds have their code here.
constexpr AddressRange kCodePages = {0x3000'0000, 0x3000'2000};

// Also puts the code in place, where that is in `pages`.
std::vector<uint64_t> StartsIn(Input input, std::span<uint8_t> pages) {
  const Memory file = {input};
  jitreg::JitdumpState state;
  jitreg::JitdumpReader reader(MemoryReader::From(file), file.range(), &state);
  std::vector<uint64_t> starts;
  while (const auto entry = reader.Next()) {
    if (entry->kind == jitreg::JitdumpEntry::Kind::kOther) continue;
    starts.push_back(entry->code.start);
    for (const jitreg::JitdumpLine& line : entry->lines)
      FUZZ_CHECK(entry->code.Contains(line.address, 0));
    if (kCodePages.Contains(entry->code.start, entry->code.size()))
      std::ranges::copy(entry->code_bytes,
                        &pages[entry->code.start - kCodePages.start]);
  }
  return starts;
}

// The names at the starts, and whether their rules would be used.
std::string TakeRecords(const std::vector<uint64_t>& starts) {
  std::string seen;
  for (const uint64_t start : starts) {
    const auto found = jitreg::FindRecord(kSource, start);
    if (!found) continue;
    const JitName located = JitName::At(found->range.end - 1);
    seen += located.name + std::to_string(located.location.position);
    if (kCodePages.Contains(start))
      seen += jitreg::CodeIsUnchanged(CheckedReader(), found->record,
                                      found->range.end - 1)
                  ? '='
                  : '!';
    DropRecord(kSource, start);
  }
  return seen;
}

}  // namespace

void Fuzz(Input input) {
  static const std::span<uint8_t> pages = MapFixed(kCodePages);
  static const GrowingFile dump(
      std::string("/tmp/") + jitreg::OwnJitdumpName().c_str(),
      UNSPOOL_PERF_JITDUMP);
  std::ranges::fill(pages, 0);
  const StepLimit limit(5'000'000 + 8000 * input.size());
  const std::vector<uint64_t> starts = StartsIn(input, pages);
  const unspool_perf_report whole = dump.Import(input, 1, true);
  const std::string records = TakeRecords(starts);

  // To find the file takes a look at all mappings, which is slow.
  const bool by_name = input.size() % 16 != 0;
  void* const mapping =
      input.size() % 32 == 0
          ? mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, dump.descriptor(), 0)
          : nullptr;
  FUZZ_CHECK(HaveSameCounts(dump.Import(input, 3, by_name), whole));
  FUZZ_CHECK(TakeRecords(starts) == records);
  if (mapping != nullptr) munmap(mapping, 1);
}

}  // namespace unspool::fuzz
