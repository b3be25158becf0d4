// A fixed-size map from addresses to 32-bit values. Signal-safe: any capture
// may read, insert and forget.
#ifndef UNSPOOL_BASE_SYNC_ADDRESS_CACHE_H_
#define UNSPOOL_BASE_SYNC_ADDRESS_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/address_range.h"
#include "base/memory/lazy_mapping.h"

namespace unspool {

// An entry is one word, so it cannot be torn: the address's high bits, which
// together with the entry's position give the whole address, and the value.
class AddressCache {
 public:
  // Taken before a value is worked out. It lets Insert refuse a value whose
  // source changed in the meantime.
  enum class Ticket : uint64_t {};

  class Table;

  // Null until the first Insert. A loop of lookups should fetch it once.
  const Table* table() const { return table_.IfMapped(); }
  // Maps the table now, since Insert may not call mmap in a sandbox.
  void Reserve() { table_.Map(); }

  // Returns 0 if the address is not there.
  uint32_t Find(uint64_t address) const;

  Ticket TakeTicket() const { return Ticket{forget_count_.load()}; }

  // May do nothing, and may evict another address. `value` is not 0.
  void Insert(Ticket ticket, uint64_t address, uint32_t value);

  // Call these after changing what values are worked out from. Once they
  // return, no value from before the change is found, or can still arrive.
  void Forget(AddressRange addresses);
  void ForgetValues(uint32_t mask, uint32_t masked_value);

  // Read this before copying values out of the cache. The copies are valid
  // until it changes.
  uint64_t generation() const {
    // Pairs with the increments after a sweep.
    return generation_.load(std::memory_order_acquire);
  }

 private:
  static constexpr int kPageBits = 12;
  static constexpr size_t kPages = 1 << 15;
  static constexpr int kSetBits = 16;
  static constexpr size_t kSets = size_t{1} << kSetBits;

  static uint64_t TagOf(uint64_t address) { return address >> kSetBits; }
  // Functions are aligned and start alike, so the low bits alone would crowd
  // into few sets.
  static size_t SetOf(uint64_t address) {
    return (address ^ TagOf(address)) % kSets;
  }
  static uint64_t TagIn(uint64_t entry) { return entry >> 32; }
  static uint32_t ValueIn(uint64_t entry) {
    return static_cast<uint32_t>(entry);
  }

  alignas(64) std::atomic<uint64_t> forget_count_ = 0;
  std::atomic<uint32_t> lease_count_ = 0;
  // Every walk reads these two, and they seldom change.
  alignas(64) std::atomic<uint64_t> generation_ = 0;
  LazyMapping<Table> table_;
};

class AddressCache::Table {
 public:
  // Returns 0 if the address is not there.
  uint32_t Find(uint64_t address) const {
    const size_t set = SetOf(address);
    for (const auto& way : ways_) {
      const uint64_t entry = way[set].load(std::memory_order_relaxed);
      if (TagIn(entry) == TagOf(address)) [[likely]] {
        return ValueIn(entry);
      }
    }
    return 0;
  }

 private:
  friend class AddressCache;

  void MarkPage(uint64_t address);
  bool HasMarkedPage(AddressRange addresses) const;
  template <typename Predicate>
  void ClearSet(size_t set, Predicate should_clear);

  // Each way is a separate array. Most hits are in the first, so its entries
  // are packed densely in the CPU's cache lines.
  std::atomic<uint64_t> ways_[2][kSets];
  // A bit for each page, modulo kPages, that ever had an entry. New code is
  // mostly on unmarked pages, where Forget skips the sweep and leaves the
  // generation unchanged.
  std::atomic<uint64_t> marked_pages_[kPages / 64];
};

inline uint32_t AddressCache::Find(uint64_t address) const {
  const Table* const mapped = table();
  return mapped != nullptr ? mapped->Find(address) : 0;
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_SYNC_ADDRESS_CACHE_H_
