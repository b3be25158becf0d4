// How HotSpot, V8, LuaJIT and Go lay their frames out. Signal-safe.
//
// Each gives pc, sp and the frame pointer, or returns false if the frame does
// not have the shape. Whether the pc is a return address is for the caller to
// check.
#ifndef UNSPOOL_UNWIND_RUNTIMES_RUNTIME_FRAMES_H_
#define UNSPOOL_UNWIND_RUNTIMES_RUNTIME_FRAMES_H_

#include "cfi/cpu.h"
#include "cfi/registers.h"
#include "unwind/frame.h"
#include "unwind/runtimes/go_table.h"
#include "unwind/runtimes/hotspot.h"
#include "unwind/stack_memory.h"

namespace unspool::cpu {

inline constexpr uint64_t kMaxRuntimeFrameSize = 1 << 20;

// Whether the layouts are known for this CPU. If not, the functions below
// always fail.
bool KnowsRuntimeFrames();

bool StepInHotSpot(MemoryReader reader, const hotspot::Code& code,
                   const WalkFrame& callee, StackMemory& memory,
                   cfi::Registers* caller);
// Assumes that the frame is fully built.
bool LeaveFixedFrame(const hotspot::Code& code, const cfi::Registers& callee,
                     StackMemory& memory, cfi::Registers* caller);
// For the start of an interpreted method or of an adapter, which has no frame
// yet.
bool LeaveHotSpotEntry(const cfi::Registers& callee, StackMemory& memory,
                       cfi::Registers* caller);
bool LeaveFrameRecord(const cfi::Registers& callee, StackMemory& memory,
                      cfi::Registers* caller);
// See CommonFrameConstants, in V8's src/execution/frame-constants.h.
// Whatever makes a call has a frame record, and below it either a tagged
// pointer to its context or a small number that says what kind of frame it is.
inline bool IsV8FrameMark(uint64_t word) {
  constexpr uint64_t kKindLimit = 128;
  return word % 8 == 1 || (word % 2 == 0 && word < kKindLimit);
}
bool StepInV8(const cfi::Registers& callee, StackMemory& memory,
              cfi::Registers* caller);
// The rule at an interrupted pc that is just before V8's frame record is set,
// or else None().
cfi::CompactRule RuleInV8Prologue(ByteSource& code, uint64_t pc);
// Baseline code starts by calling a built-in, which builds its frame. If `pc`
// is at or before that call, or just after it, this gives the call's address,
// and otherwise 0.
uint64_t FindV8BaselinePrologueCall(MemoryReader reader, uint64_t pc);
// A built-in that has no frame may still call the write barrier.
bool MayReturnFromV8WriteBarrier(MemoryReader reader, uint64_t return_address);
bool IsStartOfV8Builtin(MemoryReader reader, uint64_t address);
bool StepInLuaJitTrace(MemoryReader reader, const cfi::Registers& callee,
                       StackMemory& memory, cfi::Registers* caller);
bool StepInGo(const go::Frame& frame, const WalkFrame& callee,
              StackMemory& memory, cfi::Registers* caller);

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_RUNTIMES_RUNTIME_FRAMES_H_
