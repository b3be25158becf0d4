// The ELF note by which another process finds the JIT registry of a module that
// holds the core.
#ifndef UNSPOOL_JITREG_REGISTRY_NOTE_H_
#define UNSPOOL_JITREG_REGISTRY_NOTE_H_

#include <cstdint>
#include <string_view>

namespace unspool::jitreg {

inline constexpr std::string_view kRegistryNoteOwner = "unspool";
inline constexpr uint32_t kRegistryNoteType = 1;

// A reader of one release meets programs of another. Raise this with any change
// to RangeIndex's nodes, Block, RecordHeader, cfi/table.h or CompactRule.
inline constexpr uint32_t kRegistryLayout = 1;

struct RegistryNote {
  // From this field to an array of RangeIndex, by unspool_jit_source.
  int64_t distance;
  uint32_t index_size;
  uint32_t layout;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_REGISTRY_NOTE_H_
