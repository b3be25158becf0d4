// The layouts that the runtimes have on AArch64 are not known here, so their
// frames are treated as any others without CFI.
#include "unwind/runtimes/runtime_frames.h"

namespace unspool::cpu {

bool KnowsRuntimeFrames() { return false; }

bool StepInHotSpot(MemoryReader, const hotspot::Code&, const WalkFrame&,
                   StackMemory&, cfi::Registers*) {
  return false;
}

bool LeaveFixedFrame(const hotspot::Code&, const cfi::Registers&, StackMemory&,
                     cfi::Registers*) {
  return false;
}

bool LeaveHotSpotEntry(const cfi::Registers&, StackMemory&, cfi::Registers*) {
  return false;
}

bool LeaveFrameRecord(const cfi::Registers&, StackMemory&, cfi::Registers*) {
  return false;
}

bool StepInV8(const cfi::Registers&, StackMemory&, cfi::Registers*) {
  return false;
}

cfi::CompactRule RuleInV8Prologue(ByteSource&, uint64_t) {
  return cfi::CompactRule::None();
}

uint64_t FindV8BaselinePrologueCall(MemoryReader, uint64_t) { return 0; }

bool MayReturnFromV8WriteBarrier(MemoryReader, uint64_t) { return false; }

bool IsStartOfV8Builtin(MemoryReader, uint64_t) { return false; }

bool StepInLuaJitTrace(MemoryReader, const cfi::Registers&, StackMemory&,
                       cfi::Registers*) {
  return false;
}

bool StepInGo(const go::Frame&, const WalkFrame&, StackMemory&,
              cfi::Registers*) {
  return false;
}

}  // namespace unspool::cpu
