// Steps to the caller by a whole CFI row. Signal-safe.
#ifndef UNSPOOL_UNWIND_ROW_STEP_H_
#define UNSPOOL_UNWIND_ROW_STEP_H_

#include <optional>

#include "cfi/apply_row.h"
#include "cfi/find_row.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// `row` and `section` are used only if `lookup` found a row. Empty if no CFI
// covers the frame.
inline std::optional<cfi::EvaluationError> StepByRow(
    cfi::RowLookup lookup, const cfi::Row& row,
    const cfi::FrameSection* section, const WalkFrame& callee,
    StackMemory& memory, WalkFrame* caller) {
  if (lookup == cfi::RowLookup::kNotCovered) return std::nullopt;
  if (lookup == cfi::RowLookup::kMalformed) {
    return cfi::EvaluationError::kMalformed;
  }
  caller->pc_kind =
      row.is_signal_frame ? PcKind::kInterrupted : PcKind::kReturnAddress;
  return cfi::ApplyRow(row, section, callee.registers, memory.reader(),
                       &caller->registers);
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_ROW_STEP_H_
