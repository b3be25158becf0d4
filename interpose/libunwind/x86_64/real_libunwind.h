// The real libunwind, if the process has it too. Signal-safe.
//
// It also defines _Unwind_RaiseException and its kin, and they call the very
// functions that we stand in for. Those calls must go back to it, or no
// exception could be caught.
#ifndef UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_REAL_LIBUNWIND_H_
#define UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_REAL_LIBUNWIND_H_

#include <cstdint>
#include <string_view>

#include "interpose/libunwind/x86_64/abi.h"

namespace unspool::libunwind {

// Whether the code at `caller` is part of a libunwind. If so, that is the real
// one from now on.
bool IsRealLibunwind(uint64_t caller);

// The address of its symbol, or 0.
uint64_t RealSymbol(std::string_view name);

template <typename Returned = int, typename... Arguments>
Returned CallRealOr(Returned otherwise, std::string_view name,
                    Arguments... arguments) {
  const uint64_t function = RealSymbol(name);
  return function != 0 ? reinterpret_cast<Returned (*)(Arguments...)>(function)(
                             arguments...)
                       : otherwise;
}

template <typename... Arguments>
int CallReal(std::string_view name, Arguments... arguments) {
  return CallRealOr<int>(kUnsupported, name, arguments...);
}

// Makes unw_local_addr_space the real one's, and passes on the caching policy
// that the program has set for it.
void JoinRealAddressSpace();

}  // namespace unspool::libunwind

#endif  // UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_REAL_LIBUNWIND_H_
