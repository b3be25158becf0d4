// Reads rules and names from a listed object where it lies. Signal-safe.
#ifndef UNSPOOL_JITREG_GDB_OBJECT_H_
#define UNSPOOL_JITREG_GDB_OBJECT_H_

#include <cstddef>
#include <cstdint>

#include "base/memory/byte_source.h"
#include "base/memory/memory_reader.h"
#include "cfi/find_row.h"
#include "cfi/frame_section.h"
#include "jitreg/gdb/list.h"
#include "jitreg/locate.h"

namespace unspool::jitreg {

// Whether the code around `address` is what the object has there, as far as the
// object holds its code. A JIT may leave an object listed after it has freed
// the code: LLVM 14's JITLink never removes an entry.
bool CodeMatches(MemoryReader memory, const GdbJitObject& listed,
                 uint64_t address);

struct GdbJitFde {
  cfi::Fde fde;
  // Where its section lies in memory, and the address that `fde` takes it to
  // have.
  AddressRange section_bytes;
  uint64_t section_address = 0;
  cfi::FrameFormat format = cfi::FrameFormat::kEhFrame;
};

// Finds the FDE that covers `address`, with its addresses relocated.
bool FindGdbJitFde(MemoryReader memory, const GdbJitObject& listed,
                   uint64_t address, GdbJitFde* found);

// A row, and the section that its expressions lie in. To save stack, the FDE's
// instructions are read as they are: compilers put no addresses in them.
class GdbJitRow {
 public:
  GdbJitRow(MemoryReader memory, const GdbJitFde& found, uint64_t address);

  cfi::RowLookup lookup() const { return lookup_; }
  const cfi::Row& row() const { return row_; }
  const cfi::FrameSection& section() const { return section_; }

  // The shape that MemoryReader::From needs.
  bool Read(uint64_t address, void* out, size_t size) const {
    return memory_.Read(address + distance_, out, size);
  }

 private:
  MemoryReader memory_;
  uint64_t distance_;
  ByteSource bytes_;
  cfi::FrameSection section_;
  cfi::Row row_;
  cfi::RowLookup lookup_;
};

// Fills in `out`, which must be clear.
void LocateInGdbJitObject(MemoryReader memory, const GdbJitObject& listed,
                          uint64_t address, const Located& out);

// Maps the table that makes FindGdbJitFde quick.
void ReserveFdeHints();

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_GDB_OBJECT_H_
