// What call instructions look like and do. Signal-safe.
#ifndef UNSPOOL_UNWIND_CALLS_H_
#define UNSPOOL_UNWIND_CALLS_H_

#include <cstdint>
#include <optional>

#include "base/memory/byte_source.h"
#include "cfi/registers.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool::cpu {

// The target of the call that ends at `address`, or 0 if the target depends on
// registers. Empty if the bytes before `address` cannot be a call.
std::optional<uint64_t> CalleeBefore(ByteSource& code, uint64_t address);

// Whether the code is the trampoline that a signal handler returns to.
bool IsSignalReturn(ByteSource& code, CodeAddress address);

// Whether Boost.Context plants the address below a fiber's first frame.
bool IsBoostFiberExit(ByteSource& code, uint64_t address);

// Whether it is where musl's clone has a thread's function return to.
bool IsThreadExit(ByteSource& code, uint64_t address);

// Whether the registers are those of a thread that glibc's clone has just
// created, and that has not yet branched away from its parent's code path.
bool IsNewThread(ByteSource& code, const cfi::Registers& registers);

// Whether the code looks like glibc's __start_context, which makecontext plants
// as the return address of a fiber's first frame.
bool IsContextExit(ByteSource& code, uint64_t address);

// The nearest address below `address`, down to `lowest`, at which a compiler
// might have begun a function with a frame. 0 if there is none.
uint64_t PreviousPrologue(ByteSource& code, uint64_t address, uint64_t lowest);

// Whether sp is aligned as it is at a function's first instruction.
inline bool IsAlignedAsAtEntry(uint64_t sp) {
  return sp % 16 == (kCallPushes ? 8 : 0);
}

// Whether the return address is still in its register, and sp as it was,
// judging by the code from `entry` to `pc`.
bool IsUntouchedLeaf(ByteSource& code, uint64_t entry, uint64_t pc);

// Undoes a call whose target has not run an instruction. Returns false if the
// pc looks to have come from a return instead.
bool UndoCall(const cfi::Registers& callee, StackMemory& memory,
              cfi::Registers* caller);

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_CALLS_H_
