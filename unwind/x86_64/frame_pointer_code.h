// Code that is said to keep a frame pointer. Signal-safe.
#ifndef UNSPOOL_UNWIND_X86_64_FRAME_POINTER_CODE_H_
#define UNSPOOL_UNWIND_X86_64_FRAME_POINTER_CODE_H_

#include "base/stack_memory.h"
#include "cfi/registers.h"
#include "cfi/x86_64/compact_rule.h"

namespace unspool::cpu {

// The rule at an interrupted instruction, which may be in a prologue or an
// epilogue. None() if the code cannot be read, or leaves that in doubt. Makes
// system calls.
cfi::CompactRule RuleInFramePointerCode(const cfi::Registers& registers,
                                        StackMemory& memory);

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_X86_64_FRAME_POINTER_CODE_H_
