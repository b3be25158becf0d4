// A map from disjoint address ranges to blocks, read without locks.
#ifndef UNSPOOL_BASE_SYNC_RANGE_INDEX_H_
#define UNSPOOL_BASE_SYNC_RANGE_INDEX_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/address_range.h"
#include "base/sync/block.h"
#include "base/sync/writer_lock.h"

namespace unspool {

// A sorted root of sorted leaves. An insertion copies one leaf and swaps one
// pointer, so it costs little among 100,000 ranges; only a split copies the
// root. A removal empties the range in place, so it cannot run out of memory.
//
// The index does not own the values. Destroy one only after removing it.
class RangeIndex {
 public:
  struct Entry {
    AddressRange range;
    Block* value;
  };
  struct Found {
    AddressRange range;
    BlockView value;
  };
  enum class Answer : uint8_t {
    kFound,
    kAbsent,
    // Writers invalidated every attempt. That happens only to a reader that
    // gets almost no CPU time.
    kBusy,
  };

  // Signal-safe.
  bool empty() const {
    return root_.load(std::memory_order_relaxed) == nullptr;
  }
  Answer Find(uint64_t address, Found* found) const;

  struct ForeignEntry {
    AddressRange range;
    uint64_t block;
    // The entry's own block is older than this.
    uint64_t leaf_stamp;
  };

  // Find, for an index at `index` in another address space.
  static std::optional<ForeignEntry> FindElsewhere(MemoryReader memory,
                                                   uint64_t index,
                                                   uint64_t address);

  // The highest entry that overlaps `range`.
  std::optional<Entry> LastOverlap(const WriterLock&, AddressRange range) const;

  // Adds an entry, or replaces the one with the same start. The only other
  // entry that it may overlap is one that is removed next. Returns false, with
  // nothing changed, if memory runs out.
  bool Insert(const WriterLock& lock, Entry entry);

  // Returns false if no entry starts at `start` and has that value.
  bool Remove(const WriterLock& lock, uint64_t start, const Block* value);

 private:
  struct Child;
  enum class Attempt : uint8_t { kFound, kAbsent, kOvertaken };

  Attempt FindLastStartingBy(uint64_t address, Found* found) const;
  static size_t ChildFor(std::span<const Child> children, uint64_t start);
  bool ReplaceRoot(const WriterLock& lock, std::span<const Child> before,
                   std::span<const Child> middle, std::span<const Child> after);
  void Retire(const WriterLock& lock, Block* node);

  std::atomic<Block*> root_ = nullptr;
  std::atomic<uint64_t> removals_ = 0;

  // Replaced nodes stay readable for this many more changes, so that a reader
  // seldom has to start again. They are freed oldest first.
  static constexpr size_t kRetiredNodes = 64;
  Block* retired_[kRetiredNodes] = {};
  size_t next_retired_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_SYNC_RANGE_INDEX_H_
