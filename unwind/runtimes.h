// Frames of runtimes that announce no unwind rules, but whose layout is known:
// HotSpot, V8 and LuaJIT. Signal-safe. docs/no-cfi.md has the checks.
#ifndef UNSPOOL_UNWIND_RUNTIMES_H_
#define UNSPOOL_UNWIND_RUNTIMES_H_

#include <cstdint>

#include "base/stack_memory.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"

namespace unspool {

// For code with no rule. These leave `caller` undefined if they return false.
bool StepByRuntimeLayout(const WalkFrame& callee, const FoundRule& found,
                         StackMemory& memory, WalkFrame* caller);

// For an interrupted frame at which all else has failed.
bool GuessByRuntimeLayout(const WalkFrame& callee, const FoundRule& found,
                          StackMemory& memory, WalkFrame* caller);

// Whether a runtime returns there, though no call comes before it.
bool IsPlantedReturnAddress(uint64_t address);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_RUNTIMES_H_
