// Reads code, and whatever it refers to. Signal-safe.
#ifndef UNSPOOL_UNWIND_FALLBACK_CODE_READER_H_
#define UNSPOOL_UNWIND_FALLBACK_CODE_READER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/memory/byte_source.h"
#include "base/memory/checked_memory.h"
#include "unwind/address_space.h"
#include "unwind/found_rule.h"

namespace unspool {

class CodeReader {
 public:
  // The code that `found` is about is loaded directly, if that is safe.
  CodeReader(const AddressSpace& space, const FoundRule& found)
      : space_(space),
        direct_(found.code_is_readable ? found.code : AddressRange{}) {}

  CodeReader(const AddressSpace& space, AddressRange direct)
      : space_(space), direct_(direct) {}

  ByteSource& bytes() { return bytes_; }
  // Holds all that has been asked for.
  AddressRange touched() const { return touched_; }

  bool Read(uint64_t address, void* out, size_t size) const {
    touched_ = touched_.Hull(AddressRange::Sized(address, size));
    if (!direct_.Contains(address, AlignUp(size, 8))) {
      return space_.memory().Read(address, out, size);
    }
    // This avoids memcpy, which a sanitizer checks: the segment can also hold
    // constants with red zones around them.
    for (size_t done = 0; done < size; done += 8) {
      const uint64_t word = LoadWord(address + done);
      std::memcpy(static_cast<char*>(out) + done, &word,
                  std::min<size_t>(8, size - done));
    }
    return true;
  }

 private:
  const AddressSpace& space_;
  AddressRange direct_;
  mutable AddressRange touched_ = {};
  ByteSource bytes_{kAllAddresses, MemoryReader::From(*this)};
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_FALLBACK_CODE_READER_H_
