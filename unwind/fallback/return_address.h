// Checks whether a word from the stack is a plausible return address.
// Signal-safe.
#ifndef UNSPOOL_UNWIND_FALLBACK_RETURN_ADDRESS_H_
#define UNSPOOL_UNWIND_FALLBACK_RETURN_ADDRESS_H_

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "unwind/address_space.h"

namespace unspool {

struct ReturnSite {
  // Where the call before it leads. 0 if its bytes do not tell.
  uint64_t callee = 0;
};

// Empty unless `word` follows a call, or is a place that the kernel or libc
// plants as a return address. `stack` and the data of modules are ruled out.
// Without /proc nothing tells whether anonymous memory is executable, so there
// the bytes alone decide. Makes system calls.
std::optional<ReturnSite> AsReturnAddress(AddressSpace& space, uint64_t word,
                                          AddressRange stack);

// Whether a word that a rule gave as a return address is a frame, although it
// points into no known code.
bool IsReturnAddressInAnonymousCode(AddressSpace& space, uint64_t pc);

// Spares the look at the code before it, which may take system calls.
inline bool IsCachedReturnAddress(AddressSpace& space, uint64_t address) {
  return space.FindCachedRule(address - 1, Pinned::kNo) != CachedRule(0);
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_FALLBACK_RETURN_ADDRESS_H_
