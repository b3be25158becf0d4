// Steps by the layouts of HotSpot, V8 and LuaJIT, and checks the result.
// Signal-safe. docs/no-cfi.md lists the checks.
#ifndef UNSPOOL_UNWIND_FALLBACK_RUNTIME_LAYOUT_H_
#define UNSPOOL_UNWIND_FALLBACK_RUNTIME_LAYOUT_H_

#include "unwind/address_space.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// V8's built-ins are in its module, with no CFI, and may also be mapped again.
bool MayBeV8Code(AddressSpace& space, uint64_t pc, const FoundRule& found);

// For code with no rule. These leave `caller` undefined if they return false.
bool StepByRuntimeLayout(AddressSpace& space, const WalkFrame& callee,
                         const FoundRule& found, StackMemory& memory,
                         WalkFrame* caller);

// Takes the frame to be built.
bool StepByV8FrameRecord(AddressSpace& space, const WalkFrame& callee,
                         const FoundRule& found, StackMemory& memory,
                         WalkFrame* caller);

// For anonymous code, by its frame record. That is right with
// -XX:+PreserveFramePointer, and may skip compiled frames without.
bool GuessInUnknownJvm(AddressSpace& space, const WalkFrame& callee,
                       StackMemory& memory, WalkFrame* caller);

// For an interrupted frame at which all else has failed.
bool GuessByRuntimeLayout(AddressSpace& space, const WalkFrame& callee,
                          const FoundRule& found, StackMemory& memory,
                          WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_FALLBACK_RUNTIME_LAYOUT_H_
