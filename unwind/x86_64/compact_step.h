// Steps to the caller by a compact rule. Signal-safe.
#ifndef UNSPOOL_UNWIND_X86_64_COMPACT_STEP_H_
#define UNSPOOL_UNWIND_X86_64_COMPACT_STEP_H_

#include <cstdint>

#include "base/checked_memory.h"
#include "base/stack_memory.h"
#include "cfi/expression.h"
#include "cfi/registers.h"
#include "cfi/x86_64/compact_rule.h"
#include "unwind/frame.h"
#include "unwind/x86_64/frame_size_hints.h"

namespace unspool::cpu {

// The next two load directly, and so need all from sp up to `stack_end` to be
// readable. They return false, and change nothing, if the step leaves that.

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

// The distance from sp to the CFA, or 0 if the rule alone does not give it.
inline uint64_t FixedFrameSize(cfi::CompactRule rule) {
  return uint64_t{8} * rule.cfa_offset_by_8();
}

// For a rule that suits a call site, and the sp that it led to.
inline SavedSlots SlotsOf(cfi::CompactRule rule, uint64_t cfa) {
  const uint64_t fp_slot = rule.has_size() ? rule.fp_slot() : 2;
  return {cfa - 8,
          fp_slot == cfi::CompactRule::kFpUnchanged ? 0 : cfa - 8 * fp_slot};
}

inline void NoteCachedRule(uint64_t return_address, cfi::CompactRule rule) {
  if (rule.has_size())
    FrameSizeHints::Record(return_address, rule.frame_size());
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
