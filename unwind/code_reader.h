// Reads code, and whatever it refers to, from this process. Signal-safe.
#ifndef UNSPOOL_UNWIND_CODE_READER_H_
#define UNSPOOL_UNWIND_CODE_READER_H_

#include <cstddef>
#include <cstdint>

#include "base/byte_source.h"
#include "base/checked_memory.h"
#include "unwind/found_rule.h"

namespace unspool {

class CodeReader {
 public:
  // Everything goes through the kernel.
  CodeReader() = default;
  // The code that `found` is about is loaded directly, if that is safe.
  explicit CodeReader(const FoundRule& found)
      : direct_(found.code_is_readable ? found.code : AddressRange{}) {}

  ByteSource& bytes() { return bytes_; }

  bool Read(uint64_t address, void* out, size_t size) const {
    const bool is_direct = direct_.Contains(address, size);
    return (is_direct ? Copier::InPlace() : CheckedCopier())
        .Read(address, out, size);
  }

 private:
  AddressRange direct_;
  ByteSource bytes_{kAllAddresses, Copier::From(*this)};
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_CODE_READER_H_
