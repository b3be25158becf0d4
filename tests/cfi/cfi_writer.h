// Assembles CFI by hand, for the forms that compilers never emit.
#ifndef UNSPOOL_TESTS_CFI_CFI_WRITER_H_
#define UNSPOOL_TESTS_CFI_CFI_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/address_range.h"

namespace unspool::test {

using Bytes = std::vector<uint8_t>;

inline Bytes operator+(Bytes left, const Bytes& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

inline Bytes Little(uint64_t value, size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = value >> (8 * i);
  return bytes;
}

// Puts a 32-bit length in front.
inline Bytes Entry(const Bytes& body) { return Little(body.size(), 4) + body; }

// A "zR" CIE with absolute pointers, and the rules of a function's entry.
inline Bytes UsualCie() {
  return Entry(Little(0, 4) + Bytes{1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x00} +
               Bytes{0x0c, 7, 8, 0x90, 1});
}

// Appends an FDE to an .eh_frame that starts with UsualCie().
inline Bytes WithFde(const Bytes& section, AddressRange code,
                     const Bytes& instructions) {
  return section + Entry(Little(section.size() + 4, 4) + Little(code.start, 8) +
                         Little(code.size(), 8) + Bytes{0} + instructions);
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_CFI_CFI_WRITER_H_
