// What call instructions look like and do. Signal-safe.
#ifndef UNSPOOL_UNWIND_X86_64_CALLS_H_
#define UNSPOOL_UNWIND_X86_64_CALLS_H_

#include <cstdint>

#include "base/stack_memory.h"
#include "cfi/registers.h"

namespace unspool::cpu {

// Whether the bytes before `address` can be read, and can be a call. Makes
// system calls.
bool FollowsCall(uint64_t address);

// Undoes a call whose target has not run an instruction. Returns false if the
// pc looks to have come from a return instead.
bool UndoCall(const cfi::Registers& callee, StackMemory& memory,
              cfi::Registers* caller);

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_X86_64_CALLS_H_
