// Code that is said to keep a frame pointer. Signal-safe.
#ifndef UNSPOOL_UNWIND_FRAME_POINTER_CODE_H_
#define UNSPOOL_UNWIND_FRAME_POINTER_CODE_H_

#include "cfi/cpu.h"
#include "cfi/registers.h"
#include "unwind/stack_memory.h"

namespace unspool::cpu {

// In each call, `code` is a range that contains the function, and may be empty
// if that is not known.

// The rule at an address where the frame record is in place. None() if the size
// of the frame above the record cannot be told.
cfi::CompactRule RuleOfFrameRecord(MemoryReader code_memory, uint64_t address,
                                   AddressRange code);

// The rule at an interrupted instruction, which may be in a prologue or an
// epilogue. None() if the code cannot be read, or leaves that in doubt. Makes
// system calls.
cfi::CompactRule RuleInFramePointerCode(MemoryReader code_memory,
                                        const cfi::Registers& registers,
                                        AddressRange code, StackMemory& memory);

// False if an interrupted function is seen to have no record of its own, so
// that the one with this `return_address` is its caller's.
bool MayOwnFrameRecord(MemoryReader code_memory,
                       const cfi::Registers& registers, uint64_t return_address,
                       AddressRange code);

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_FRAME_POINTER_CODE_H_
