// Steps to the caller by a compact rule. Signal-safe.
#ifndef UNSPOOL_UNWIND_AARCH64_COMPACT_STEP_H_
#define UNSPOOL_UNWIND_AARCH64_COMPACT_STEP_H_

#include "base/checked_memory.h"
#include "base/stack_memory.h"
#include "cfi/expression.h"
#include "cfi/registers.h"
#include "unwind/frame.h"

namespace unspool::cpu {

// The next two load directly, and so need all from sp up to `stack_end` to be
// readable. They return false, and change nothing, if the step leaves that.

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

// The distance from sp to the CFA, or 0 if the rule alone does not give it.
inline uint64_t FixedFrameSize(cfi::CompactRule rule) {
  return rule.has_size() && !rule.uses_frame_pointer() ? rule.size() : 0;
}

// For a rule that suits a call site, and the sp that it led to.
inline SavedSlots SlotsOf(cfi::CompactRule rule, uint64_t cfa) {
  const uint64_t slot = cfa - rule.lr_offset();
  return {slot, rule.saves_fp() ? slot - 8 : 0};
}

inline void NoteCachedRule(uint64_t /*return_address*/,
                           cfi::CompactRule /*rule*/) {}

// For a rule that has a size, on any memory.
inline cfi::EvaluationError StepByCompactRule(cfi::CompactRule rule,
                                              const cfi::Registers& callee,
                                              StackMemory& memory,
                                              cfi::Registers* caller) {
  const uint8_t base = rule.uses_frame_pointer() ? kFpRegister : kSpRegister;
  if (!callee.Has(base) ||
      (rule.lr_offset() == 0 && !callee.Has(kLinkRegister)))
    return cfi::EvaluationError::kUnknownRegister;
  const uint64_t cfa = callee.Get(base) + rule.size();
  uint64_t value = 0;
  if (rule.lr_offset() == 0) {
    value = callee.Get(kLinkRegister);
  } else if (!memory.ReadWord(cfa - rule.lr_offset(), &value)) {
    return cfi::EvaluationError::kUnreadableMemory;
  }
  caller->Set(kPcRegister, StripPointer(value));
  caller->Set(kSpRegister, cfa);
  if (!rule.saves_fp()) {
    if (callee.Has(kFpRegister))
      caller->Set(kFpRegister, callee.Get(kFpRegister));
  } else if (memory.ReadWord(cfa - rule.lr_offset() - 8, &value)) {
    caller->Set(kFpRegister, value);
  }
  return cfi::EvaluationError::kNone;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_AARCH64_COMPACT_STEP_H_
