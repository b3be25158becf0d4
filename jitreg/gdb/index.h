// Finds the object on the GDB lists that holds an address. Signal-safe.
//
// Reading a list of thousands of objects takes tens of milliseconds, so the
// first search notes where the code of each is. Nothing says when an entry
// goes, so a note only tells where to look: the entry and its object are read
// afresh every time. JITs add at the front, so later searches read a list only
// as far as the entries that have notes. Of two objects for one address, the
// newer is found.
#ifndef UNSPOOL_JITREG_GDB_INDEX_H_
#define UNSPOOL_JITREG_GDB_INDEX_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "jitreg/gdb/list.h"
#include "jitreg/gdb/object_memory.h"

namespace unspool::jitreg {

// Large, but only the notes that are in use are ever touched.
class GdbIndex {
 public:
  // Of each list; those further back are not seen.
  static constexpr uint32_t kMaxEntries = 1 << 15;

  // With a null `index`, it reads the lists from the front.
  static std::optional<GdbJitObject> Find(GdbIndex* index,
                                          const ObjectMemory& objects,
                                          std::span<const uint64_t> descriptors,
                                          uint64_t address);

 private:
  class Search;

  static constexpr uint32_t kMaxNotes = 2 * kMaxEntries;

  // One stretch of an object's code. Reading a torn note does no harm.
  struct Note {
    std::atomic<uint64_t> start = 0;
    std::atomic<uint32_t> size = 0;
    std::atomic<uint32_t> fingerprint = 0;
    std::atomic<uint64_t> descriptor = 0;
    std::atomic<uint64_t> entry = 0;
  };
  struct alignas(8) State {
    // Counts the times that the notes were thrown away.
    uint32_t generation = 0;
    uint32_t note_count = 0;

    bool operator==(const State&) const = default;
  };

  std::atomic<State> state_ = State();
  // Nobody waits for the writer. If it never returns, searches only get slower.
  std::atomic<bool> has_writer_ = false;
  std::atomic<uint32_t> misses_ = 0;
  Note notes_[kMaxNotes];
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_GDB_INDEX_H_
