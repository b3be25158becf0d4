// The list of ELF objects that a JIT keeps for GDB. Signal-safe.
//
// GDB stops the process to read it. Here another thread may be changing or
// freeing it, so `memory` must be checked wherever it is passed.
#ifndef UNSPOOL_JITREG_GDB_LIST_H_
#define UNSPOOL_JITREG_GDB_LIST_H_

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/memory/byte_source.h"
#include "base/memory/memory_reader.h"
#include "elf/image.h"
#include "jitreg/object/object.h"

namespace unspool::jitreg {

// __jit_debug_descriptor.
struct GdbDescriptor {
  static constexpr uint32_t kVersion = 1;
  static constexpr uint32_t kRegistered = 1;

  uint32_t version;
  uint32_t last_action;
  uint64_t last_changed_entry;
  uint64_t first_entry;

  static std::optional<GdbDescriptor> At(MemoryReader memory, uint64_t address);
};

struct GdbEntry {
  uint64_t next;
  uint64_t previous;
  uint64_t object;
  uint64_t object_size;

  AddressRange bytes() const {
    return AddressRange::Sized(object, object_size);
  }
};

// The entry at `address`, if the descriptor's list still leads to it.
std::optional<GdbEntry> ReadListedEntry(MemoryReader memory,
                                        uint64_t descriptor, uint64_t address);

struct GdbJitObject {
  uint64_t descriptor;
  uint64_t entry;
  AddressRange bytes;
  // Its range of code that holds the address that was looked for.
  AddressRange code;
  // Where the object has the bytes of that code. 0 if it has not.
  uint64_t code_copy;

  // What was read from the object is invalid unless this is true afterwards.
  bool IsStillListed(MemoryReader memory) const;
};

// Calls read(elf::Image) if `bytes` are an object. Not inlined, so that the
// image is on the stack no longer than it must be.
template <typename Reader>
[[gnu::noinline]] void ReadObjectAt(MemoryReader memory, AddressRange bytes,
                                    Reader read) {
  ByteSource source(bytes, memory);
  if (const std::optional<elf::Image> object = OpenObject(source)) {
    read(*object);
  }
}

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_GDB_LIST_H_
