#include "fuzz/record_check.h"

#include <cstring>

#include "fuzz/harness.h"
#include "jitreg/perf/encoder.h"
#include "jitreg/perf/jitdump_format.h"
#include "jitreg/perf/jitdump_reader.h"
#include "jitreg/perf/map_reader.h"
#include "jitreg/registry/registry.h"

namespace unspool::fuzz {
namespace {

void CheckMapLines(const jitreg::Record& record) {
  ScratchVector<uint8_t> bytes;
  FUZZ_CHECK(jitreg::EncodeMapLines(record, &bytes));
  const Memory file = {bytes.bytes()};
  char buffer[64];
  jitreg::PerfMapReader reader(MemoryReader::From(file), file.range(), false,
                               buffer);
  while (const auto line = reader.Next())
    FUZZ_CHECK(line->kind == jitreg::PerfMapLine::Kind::kExported);
  FUZZ_CHECK(reader.offset() == bytes.size());
}

void CheckJitdump(const jitreg::Record& record) {
  ScratchVector<uint8_t> bytes;
  uint64_t next_index = 0;
  FUZZ_CHECK(jitreg::EncodeJitdumpHeader(&bytes) &&
             jitreg::EncodeJitdumpRecords(record, &next_index, &bytes));
  // The reader passes over a file with unspool's mark.
  std::memset(&bytes[offsetof(jitreg::jitdump::FileHeader, padding)], 0, 4);
  const Memory file = {bytes.bytes()};
  jitreg::JitdumpState state;
  jitreg::JitdumpReader reader(MemoryReader::From(file), file.range(), &state);
  uint64_t loads = 0;
  while (const auto entry = reader.Next())
    loads += entry->kind == jitreg::JitdumpEntry::Kind::kLoad;
  FUZZ_CHECK(reader.offset() == bytes.size() && loads == next_index);
}

}  // namespace

JitName JitName::At(uint64_t address) {
  JitName result;
  result.location.size = sizeof result.location;
  char name[64];
  char file[8];
  result.is_found =
      unspool_jit_locate(address, &result.location, name, sizeof name, file,
                         sizeof file) == UNSPOOL_JIT_OK;
  result.name = name;
  FUZZ_CHECK(result.name.size() ==
             std::min(result.location.name_length, sizeof name - 1));
  FUZZ_CHECK(!result.is_found ||
             address - result.location.start < result.location.code_size);
  return result;
}

void CheckRecord(unspool_jit_source source, uint64_t address) {
  const auto found = jitreg::FindRecord(source, address);
  FUZZ_CHECK(found && JitName::At(address).is_found);
  const jitreg::Record& record = found->record;
  uint64_t size = 0;
  for (size_t i = 0; i < record.range_count(); ++i) {
    FUZZ_CHECK(i == 0 || record.range(i - 1).end <= record.range(i).start);
    size += record.range(i).size();
  }
  CheckMapLines(record);
  // A jitdump holds a copy of the code.
  if (size * (1 + record.symbol_count()) < 1 << 16) CheckJitdump(record);
}

void DropRecord(unspool_jit_source source, uint64_t address) {
  if (const auto found = jitreg::FindRecord(source, address))
    FUZZ_CHECK(jitreg::Unregister(source, found->record.header().handle) ==
               UNSPOOL_JIT_OK);
}

}  // namespace unspool::fuzz
