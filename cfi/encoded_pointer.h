// Reads the DW_EH_PE_* pointer encodings. Signal-safe.
#ifndef UNSPOOL_CFI_ENCODED_POINTER_H_
#define UNSPOOL_CFI_ENCODED_POINTER_H_

#include <cstdint>
#include <optional>

#include "base/memory/byte_cursor.h"
#include "base/memory/memory_reader.h"

namespace unspool::cfi {

struct PointerBases {
  // The 64-bit ABIs define no text or data base, so as in libgcc both are 0
  // everywhere but in .eh_frame_hdr.
  uint64_t data = 0;
  uint64_t function = 0;
  // Follows indirect pointers. Without it they are an error.
  std::optional<MemoryReader> memory = std::nullopt;
};

// The bare number, with no base added. Fails the cursor on a bad encoding.
uint64_t ReadEncodedValue(ByteCursor& cursor, uint8_t encoding);

// A stored 0 stays 0: that is how linkers mark what they discarded.
uint64_t ReadEncodedPointer(ByteCursor& cursor, uint8_t encoding,
                            const PointerBases& bases);

// 0 if the size varies or the encoding is bad.
uint64_t EncodedSize(uint8_t encoding);

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_ENCODED_POINTER_H_
