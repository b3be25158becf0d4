// Steps out of Go's functions, by Go's own table. Signal-safe.
#ifndef UNSPOOL_UNWIND_FALLBACK_GO_STEP_H_
#define UNSPOOL_UNWIND_FALLBACK_GO_STEP_H_

#include <cstdint>

#include "unwind/address_space.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// Where the table knows a function, nothing else is tried: Go's code does not
// follow C's calling conventions.
enum class GoStep : uint8_t { kNotGo, kStepped, kRoot, kStuck };

GoStep StepByGoTable(AddressSpace& space, const WalkFrame& callee,
                     const FoundRule& found, Pinned pinned, unsigned options,
                     StackMemory& memory, WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_FALLBACK_GO_STEP_H_
