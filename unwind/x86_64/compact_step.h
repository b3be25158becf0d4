// Steps to the caller by a compact rule. Signal-safe.
#ifndef UNSPOOL_UNWIND_X86_64_COMPACT_STEP_H_
#define UNSPOOL_UNWIND_X86_64_COMPACT_STEP_H_

#include <cstdint>

#include "cfi/expression.h"
#include "cfi/registers.h"
#include "cfi/x86_64/compact_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool::cpu {

// The distance from sp to the CFA, or 0 if the rule alone does not give it.
inline uint64_t FixedFrameSize(cfi::CompactRule rule) {
  return uint64_t{8} * rule.cfa_offset_by_8();
}

// For FrameRecord() or a frameless rule, on any memory.
inline cfi::EvaluationError StepByCompactRule(cfi::CompactRule rule,
                                              const cfi::Registers& callee,
                                              StackMemory& memory,
                                              cfi::Registers* caller) {
  uint64_t cfa = callee.sp() + uint64_t{8} * rule.cfa_offset_by_8();
  uint64_t fp_slot = rule.fp_slot();
  if (!rule.has_size()) {
    if (!callee.Has(kRbp)) return cfi::EvaluationError::kUnknownRegister;
    cfa = callee.Get(kRbp) + 16;
    fp_slot = 2;
  }

  uint64_t value = 0;
  if (!memory.ReadWord(cfa - 8, &value)) {
    return cfi::EvaluationError::kUnreadableMemory;
  }
  caller->Set(kRip, value);
  caller->Set(kRsp, cfa);
  if (fp_slot == cfi::CompactRule::kFpUnchanged) {
    if (callee.Has(kRbp)) caller->Set(kRbp, callee.Get(kRbp));
  } else if (fp_slot != cfi::CompactRule::kFpLost &&
             memory.ReadWord(cfa - 8 * fp_slot, &value)) {
    caller->Set(kRbp, value);
  }
  return cfi::EvaluationError::kNone;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_X86_64_COMPACT_STEP_H_
