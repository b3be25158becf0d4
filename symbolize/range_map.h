// Values by address, where the ranges may overlap.
#ifndef UNSPOOL_SYMBOLIZE_RANGE_MAP_H_
#define UNSPOOL_SYMBOLIZE_RANGE_MAP_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/address_range.h"

namespace unspool::symbolize {

template <typename Value>
class RangeMap {
 public:
  struct Entry {
    AddressRange range;
    Value value;
    // The highest end of this entry and those before it.
    uint64_t reach = 0;
  };

  void Add(AddressRange range, Value value) {
    if (!range.empty()) entries_.push_back({range, std::move(value)});
  }

  // Call it after the last Add.
  void Sort() {
    // A lambda is inlined, and a pointer to a function is not.
    std::ranges::stable_sort(entries_, {},
                             [](const Entry& entry) { return StartOf(entry); });
    uint64_t reach = 0;
    for (Entry& entry : entries_)
      entry.reach = reach = std::max(reach, entry.range.end);
    entries_.shrink_to_fit();
  }

  // The entries that hold `address` and start nearest to it, in the order that
  // they were added.
  std::vector<const Entry*> Innermost(uint64_t address) const {
    std::vector<const Entry*> found;
    VisitInnermost(address,
                   [&](const Entry& entry) { found.push_back(&entry); });
    std::ranges::reverse(found);
    return found;
  }

  // The first of those, or null.
  const Value* Find(uint64_t address) const {
    const Value* first = nullptr;
    VisitInnermost(address, [&](const Entry& entry) { first = &entry.value; });
    return first;
  }

  const std::vector<Entry>& entries() const { return entries_; }
  size_t memory() const { return entries_.capacity() * sizeof(Entry); }

 private:
  // From the last to the first.
  template <typename Visitor>
  void VisitInnermost(uint64_t address, Visitor visit) const {
    uint64_t lowest_start = 0;
    auto next = std::ranges::upper_bound(entries_, address, {}, StartOf);
    while (next != entries_.begin() && (--next)->reach > address &&
           next->range.start >= lowest_start) {
      if (!next->range.Contains(address)) continue;
      lowest_start = next->range.start;
      visit(*next);
    }
  }

  static uint64_t StartOf(const Entry& entry) { return entry.range.start; }

  std::vector<Entry> entries_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_RANGE_MAP_H_
