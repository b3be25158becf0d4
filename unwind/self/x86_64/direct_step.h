// The hot loop's steps, which load from the stack with no check. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_X86_64_DIRECT_STEP_H_
#define UNSPOOL_UNWIND_SELF_X86_64_DIRECT_STEP_H_

#include <cstdint>

#include "base/memory/checked_memory.h"
#include "cfi/cpu.h"
#include "unwind/frame.h"
#include "unwind/self/x86_64/frame_size_hints.h"

namespace unspool::cpu {

// The next two load directly, and so need all from sp up to `stack_end` to be
// readable. They return false, and change nothing, if the step would leave that
// range.

inline bool StepByFrameRecord(CompactFrame& frame, uint64_t stack_end) {
  const uint64_t record = frame.fp;
  if (record < frame.sp || record > stack_end - 16) [[unlikely]] {
    return false;
  }
  frame = {
      .pc = LoadWord(record + 8), .sp = record + 16, .fp = LoadWord(record)};
  return true;
}

// The rule must suit a call site. Fails for one that has no size.
inline bool StepBySize(cfi::CompactRule rule, CompactFrame& frame,
                       uint64_t stack_end) {
  uint64_t size = 0;
  if (!FrameSizeHints::Early(frame.pc, rule.frame_size(), &size)) return false;
  const uint64_t cfa = frame.sp + size + 8;
  // For fp slot 0, the word at the CFA is loaded too.
  if (cfa > stack_end - 8) [[unlikely]] {
    return false;
  }
  // In assembly for two reasons. Whether rbp was saved is unpredictable, and
  // compilers turn any way of choosing into a branch. And the next step waits
  // for the return address, so its load should not in turn wait for `cfa`.
  uint64_t slot = rule.fp_slot();
  asm volatile(
      "mov (%[sp],%[size]), %[pc]\n\t"
      "neg %[slot]\n\t"
      "cmovnz (%[cfa],%[slot],8), %[fp]"
      : [pc] "=&r"(frame.pc), [fp] "+&r"(frame.fp), [slot] "+&r"(slot)
      : [sp] "r"(frame.sp), [size] "r"(size), [cfa] "r"(cfa)
      : "cc");
  frame.sp = cfa;
  return true;
}

// For a rule that suits a call site, and the sp that it led to.
inline SavedSlots SlotsOf(cfi::CompactRule rule, uint64_t cfa) {
  const uint64_t fp_slot = rule.has_size() ? rule.fp_slot() : 2;
  return {cfa - 8,
          fp_slot == cfi::CompactRule::kFpUnchanged ? 0 : cfa - 8 * fp_slot};
}

// Where a remembered frame lies, in offsets from the end of the stack.
struct FramePlace {
  static FramePlace Of(int32_t pc_slot, int32_t /*sp*/, int32_t /*fp*/) {
    return {pc_slot};
  }
  int32_t sp() const { return pc_slot + 8; }
  // Only for a frame that has a frame record.
  int64_t fp(FramePlace caller) const { return int64_t{caller.pc_slot} - 8; }

  // Where its callee has saved its pc.
  int32_t pc_slot;
};

inline void NoteCachedRule(uint64_t return_address, cfi::CompactRule rule) {
  if (rule.has_size())
    FrameSizeHints::Record(return_address, rule.frame_size());
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_SELF_X86_64_DIRECT_STEP_H_
