// Half-open ranges of addresses. Signal-safe.
#ifndef UNSPOOL_BASE_ADDRESS_RANGE_H_
#define UNSPOOL_BASE_ADDRESS_RANGE_H_

#include <algorithm>
#include <cstdint>

namespace unspool {

// `alignment` is a power of two.
constexpr uint64_t AlignDown(uint64_t value, uint64_t alignment) {
  return value & ~(alignment - 1);
}
constexpr uint64_t AlignUp(uint64_t value, uint64_t alignment) {
  return AlignDown(value + alignment - 1, alignment);
}

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  // Empty if the range would wrap around.
  static constexpr AddressRange Sized(uint64_t start, uint64_t size) {
    return {start, start + size < start ? start : start + size};
  }

  constexpr bool empty() const { return end <= start; }
  constexpr uint64_t size() const { return empty() ? 0 : end - start; }
  constexpr bool Contains(uint64_t address) const {
    return address >= start && address < end;
  }
  constexpr bool Contains(uint64_t address, uint64_t length) const {
    return address >= start && address <= end && length <= end - address;
  }
  constexpr AddressRange Intersection(AddressRange other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  // The smallest range that holds both.
  constexpr AddressRange Hull(AddressRange other) const {
    if (empty()) return other;
    if (other.empty()) return *this;
    return {std::min(start, other.start), std::max(end, other.end)};
  }
  constexpr bool operator==(const AddressRange&) const = default;
};

inline constexpr AddressRange kAllAddresses = {0, UINT64_MAX};

}  // namespace unspool

#endif  // UNSPOOL_BASE_ADDRESS_RANGE_H_
