// The hot loop's steps, which load from the stack with no check. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_AARCH64_DIRECT_STEP_H_
#define UNSPOOL_UNWIND_SELF_AARCH64_DIRECT_STEP_H_

#include <cstdint>

#include "base/memory/checked_memory.h"
#include "cfi/cpu.h"
#include "unwind/frame.h"

namespace unspool::cpu {

// The next two load directly, and so need all from sp up to `stack_end` to be
// readable. They return false, and change nothing, if the step would leave that
// range.

// The rule must suit a call site. Fails for one that has no size.
inline bool StepBySize(cfi::CompactRule rule, CompactFrame& frame,
                       uint64_t stack_end) {
  const uint64_t base = rule.uses_frame_pointer() ? frame.fp : frame.sp;
  if (!rule.has_size() || base < frame.sp || base > stack_end - rule.size())
      [[unlikely]] {
    return false;
  }
  frame.sp = base + rule.size();
  const uint64_t slot = frame.sp - rule.lr_offset();
  frame.pc = StripPointer(LoadWord(slot));
  if (rule.saves_fp()) frame.fp = LoadWord(slot - 8);
  return true;
}

inline bool StepByFrameRecord(CompactFrame& frame, uint64_t stack_end) {
  return StepBySize(cfi::CompactRule::FrameRecord(), frame, stack_end);
}

// For a rule that suits a call site, and the sp that it led to.
inline SavedSlots SlotsOf(cfi::CompactRule rule, uint64_t cfa) {
  const uint64_t slot = cfa - rule.lr_offset();
  return {slot, rule.saves_fp() ? slot - 8 : 0};
}

// Where a remembered frame lies, in offsets from the end of the stack.
struct FramePlace {
  static FramePlace Of(int32_t pc_slot, int32_t sp, int32_t fp) {
    return {pc_slot, sp, fp};
  }
  int32_t sp() const { return own_sp; }
  // Only for a frame whose rule uses it.
  int64_t fp(FramePlace /*caller*/) const { return own_fp; }

  // Where its callee has saved its pc.
  int32_t pc_slot;
  int32_t own_sp;
  int32_t own_fp;
};

inline void NoteCachedRule(uint64_t /*return_address*/,
                           cfi::CompactRule /*rule*/) {}

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_SELF_AARCH64_DIRECT_STEP_H_
