// The real libunwind, if the process has it too. Signal-safe.
//
// It also defines _Unwind_RaiseException and its kin, and they call the very
// functions that we stand in for. Those calls must go back to it, or no
// exception could be caught.
#ifndef UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_REAL_LIBUNWIND_H_
#define UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_REAL_LIBUNWIND_H_

#include <cstdint>
#include <string_view>

namespace unspool::libunwind {

// Whether the code at `caller` is part of a libunwind. If so, that is the real
// one from now on.
bool IsRealLibunwind(uint64_t caller);

// The address of its symbol, or 0.
uint64_t RealSymbol(std::string_view name);

}  // namespace unspool::libunwind

#endif  // UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_REAL_LIBUNWIND_H_
