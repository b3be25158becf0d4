// Turns the ways that registers get saved into a walk's frame. Signal-safe.
#ifndef UNSPOOL_UNWIND_CONTEXT_H_
#define UNSPOOL_UNWIND_CONTEXT_H_

#include <sys/ucontext.h>

#include <cstdint>

#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool::cpu {

void LoadContext(const ucontext_t& context, WalkFrame* frame);

// Whether getcontext or swapcontext seems to have saved it, with its return
// address as the pc.
bool LooksSavedByCall(const ucontext_t& context);

// Whether this is a signal frame where the kernel built it, and not a copy or
// the work of getcontext.
bool IsInSignalFrame(const ucontext_t& context);

// `sp` is that of the trampoline which a signal handler returns to.
bool LoadSignalFrame(uint64_t sp, StackMemory& memory, WalkFrame* interrupted);

// Where the function of a context from makecontext will return to.
uint64_t ReturnAddressOfNewContext(const ucontext_t& context);

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_CONTEXT_H_
