#include "jitreg/gdb/list.h"

#include <cstddef>

namespace unspool::jitreg {

std::optional<GdbDescriptor> GdbDescriptor::At(MemoryReader memory,
                                               uint64_t address) {
  GdbDescriptor descriptor;
  if (!memory.Read(address, &descriptor) || descriptor.version != kVersion) {
    return std::nullopt;
  }
  return descriptor;
}

// Unlinking an entry overwrites the only forward pointer to it, so that pointer
// tells a listed entry from one that was freed and still looks whole.
std::optional<GdbEntry> ReadListedEntry(MemoryReader memory,
                                        uint64_t descriptor, uint64_t address) {
  const std::optional<GdbDescriptor> head =
      GdbDescriptor::At(memory, descriptor);
  GdbEntry entry;
  if (!head || head->first_entry == 0 || !memory.Read(address, &entry)) {
    return std::nullopt;
  }
  if (head->first_entry == address) return entry;

  static_assert(offsetof(GdbEntry, next) == 0);
  uint64_t link = head->first_entry;
  if (entry.previous != 0 && !memory.Read(entry.previous, &link)) {
    return std::nullopt;
  }
  // While a neighbour is half unlinked, it is still in between.
  if (link == address || (memory.Read(link, &link) && link == address)) {
    return entry;
  }
  return std::nullopt;
}

bool GdbJitObject::IsStillListed(MemoryReader memory) const {
  const std::optional<GdbEntry> now =
      ReadListedEntry(memory, descriptor, entry);
  return now && now->bytes() == bytes;
}

}  // namespace unspool::jitreg
