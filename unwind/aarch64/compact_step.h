// Steps to the caller by a compact rule. Signal-safe.
#ifndef UNSPOOL_UNWIND_AARCH64_COMPACT_STEP_H_
#define UNSPOOL_UNWIND_AARCH64_COMPACT_STEP_H_

#include "cfi/expression.h"
#include "cfi/registers.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool::cpu {

// The distance from sp to the CFA, or 0 if the rule alone does not give it.
inline uint64_t FixedFrameSize(cfi::CompactRule rule) {
  return rule.has_size() && !rule.uses_frame_pointer() ? rule.size() : 0;
}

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
