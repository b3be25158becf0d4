#include "base/sync/address_cache.h"

namespace unspool {

void AddressCache::Table::MarkPage(uint64_t address) {
  const size_t page = (address >> kPageBits) % kPages;
  const uint64_t bit = uint64_t{1} << page % 64;
  if ((marked_pages_[page / 64].load() & bit) == 0)
    marked_pages_[page / 64].fetch_or(bit);
}

bool AddressCache::Table::HasMarkedPage(AddressRange addresses) const {
  if (addresses.size() >> kPageBits >= kPages) return true;
  for (uint64_t page = addresses.start >> kPageBits;
       page <= addresses.end >> kPageBits; ++page) {
    if ((marked_pages_[page % kPages / 64].load() >> page % 64 & 1) != 0)
      return true;
  }
  return false;
}

// Checking the ticket and then storing would leave a gap in which a whole
// Forget could pass. So Insert first stores a lease, a unique entry with value
// 0, which readers take for a miss and which Forget clears. These steps and
// Forget's are sequentially consistent: either Insert sees the new count, or
// Forget sees the table, the page's mark, and the lease or the entry that
// replaced it.
void AddressCache::Insert(Ticket ticket, uint64_t address, uint32_t value) {
  const uint64_t tag = TagOf(address);
  if (tag == 0 || tag > UINT32_MAX) return;
  Table* const table = table_.MapIfAllowed();
  if (table == nullptr) return;
  table->MarkPage(address);
  const uint64_t lease_number =
      lease_count_.fetch_add(1, std::memory_order_relaxed);

  const size_t set = SetOf(address);
  const uint64_t first = table->ways_[0][set].load(std::memory_order_relaxed);
  const uint64_t second = table->ways_[1][set].load(std::memory_order_relaxed);
  size_t way = lease_number % 2;
  if (TagIn(first) == tag || ValueIn(first) == 0) {
    way = 0;
  } else if (TagIn(second) == tag || ValueIn(second) == 0) {
    way = 1;
  }

  uint64_t lease = (lease_number | 0x80000000) << 32;
  table->ways_[way][set].store(lease);
  const bool fresh = TakeTicket() == ticket;
  table->ways_[way][set].compare_exchange_strong(lease,
                                                 fresh ? tag << 32 | value : 0);
}

template <typename Predicate>
[[gnu::always_inline]] inline void AddressCache::Table::ClearSet(
    size_t set, Predicate should_clear) {
#pragma GCC unroll 2
  for (auto& way : ways_) {
    const uint64_t entry = way[set].load();
    // If a newer entry gets in first, losing it too is harmless.
    if (entry != 0 && (ValueIn(entry) == 0 || should_clear(entry))) {
      way[set].store(0);
    }
  }
}

void AddressCache::Forget(AddressRange addresses) {
  forget_count_.fetch_add(1);
  Table* const table = table_.IfMapped();
  if (table == nullptr || !table->HasMarkedPage(addresses)) return;
  const auto clear = [&](size_t set) __attribute__((always_inline)) {
    table->ClearSet(set, [&](uint64_t entry) {
      const uint64_t tag = TagIn(entry);
      return addresses.Contains(tag << kSetBits | (set ^ tag) % kSets);
    });
  };
  if (addresses.size() >= kSets) {
    for (size_t set = 0; set < kSets; ++set) clear(set);
  } else {
    for (uint64_t i = 0; i < addresses.size(); ++i) {
      clear(SetOf(addresses.start + i));
    }
  }
  generation_.fetch_add(1);
}

void AddressCache::ForgetValues(uint32_t mask, uint32_t masked_value) {
  forget_count_.fetch_add(1);
  Table* const table = table_.IfMapped();
  if (table == nullptr) return;
  for (size_t set = 0; set < kSets; ++set) {
    table->ClearSet(set, [&](uint64_t entry) {
      return (ValueIn(entry) & mask) == masked_value;
    });
  }
  generation_.fetch_add(1);
}

}  // namespace unspool
