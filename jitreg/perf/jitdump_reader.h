// Parses a jitdump file, and joins each load record with the debug and unwind
// records before it. Holds no process state.
#ifndef UNSPOOL_JITREG_PERF_JITDUMP_READER_H_
#define UNSPOOL_JITREG_PERF_JITDUMP_READER_H_

#include <unspool/perf.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/address_range.h"
#include "base/memory/memory_reader.h"
#include "base/memory/scratch_vector.h"
#include "jitreg/perf/jitdump_format.h"

namespace unspool::jitreg {

// What it takes to go on once the file has grown.
struct JitdumpState {
  uint32_t pid = 0;
  // unspool wrote the file.
  bool exported = false;
  // Some line had an address that rules out kLineBias.
  bool lines_are_exact = false;
  // Where the records lie that await their load record.
  AddressRange debug;
  AddressRange unwind;
};

struct JitdumpLine {
  uint64_t address;
  uint32_t line;
  std::string_view file;
};

// Its views last until the reader moves on.
struct JitdumpEntry {
  enum class Kind : uint8_t { kOther, kLoad, kMove };

  Kind kind = Kind::kOther;
  // How many records were found to be of no use on the way.
  uint32_t skipped = 0;
  AddressRange code = {};
  // Of a move.
  uint64_t old_start = 0;
  // Of a load.
  std::string_view name = {};
  std::span<const uint8_t> code_bytes = {};
  std::span<const JitdumpLine> lines = {};
  // Well-formed and fit for the code, at jitdump::EhFrameAddress. May be empty.
  std::span<const uint8_t> eh_frame = {};
};

class JitdumpReader {
 public:
  // Larger records are skipped.
  static constexpr uint64_t kMaxRecordSize = 64 << 20;

  // Reads the offsets in `part`, which starts at 0 or at an earlier offset().
  JitdumpReader(MemoryReader file, AddressRange part, JitdumpState* state)
      : file_(file), rest_(part), state_(*state) {}

  // Reads one record. Empty if none is complete, or on an error.
  std::optional<JitdumpEntry> Next();

  unspool_perf_status status() const { return status_; }
  // Where the first record starts that has not been returned.
  uint64_t offset() const { return rest_.start; }

  // Otherwise it skips a file that unspool wrote, whose code is registered.
  void ReadExportedToo() { reads_exported_ = true; }

 private:
  using Bytes = std::span<const uint8_t>;

  bool ReadHeader();
  // Empty on any failure.
  Bytes Fetch(AddressRange body, ScratchVector<uint8_t>* buffer);
  bool IsOfThisProcess(uint32_t pid) const;
  bool ReadLoad(Bytes body, JitdumpEntry* entry);
  bool ReadMove(Bytes body, JitdumpEntry* entry);
  bool ReadLines(Bytes body, JitdumpEntry* entry);
  bool RemoveLineBias(AddressRange code);

  MemoryReader file_;
  AddressRange rest_;
  JitdumpState& state_;
  unspool_perf_status status_ = UNSPOOL_PERF_OK;
  bool reads_exported_ = false;
  ScratchVector<uint8_t> record_;
  ScratchVector<uint8_t> debug_;
  ScratchVector<uint8_t> unwind_;
  ScratchVector<JitdumpLine> lines_;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_JITDUMP_READER_H_
