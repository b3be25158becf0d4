// Reads the JIT registry of a copy of unspool in another address space.
#ifndef UNSPOOL_REMOTE_REGISTRY_READER_H_
#define UNSPOOL_REMOTE_REGISTRY_READER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/memory/memory_reader.h"
#include "jitreg/sources.h"
#include "unwind/module.h"

namespace unspool::remote {

class RegistryReader {
 public:
  enum class Presence : uint8_t { kAbsent, kReadable, kOfAnotherRelease };

  // Looks for the note that leads to the module's registry.
  RegistryReader(MemoryReader memory, const Module& module);

  Presence presence() const { return presence_; }

  // The record is a copy, which lasts until the next call.
  std::optional<jitreg::FoundRecord> Find(unspool_jit_source source,
                                          uint64_t address);

 private:
  bool CopyRecord(uint64_t block);

  MemoryReader memory_;
  Presence presence_ = Presence::kAbsent;
  uint64_t indexes_ = 0;
  uint64_t index_size_ = 0;
  // A Block and its contents, and where that is from.
  std::vector<uint64_t> copy_;
  uint64_t copied_block_ = 0;
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_REGISTRY_READER_H_
