// Works out the caller's registers from a row. Signal-safe.
#ifndef UNSPOOL_CFI_APPLY_ROW_H_
#define UNSPOOL_CFI_APPLY_ROW_H_

#include "base/memory/memory_reader.h"
#include "cfi/expression.h"
#include "cfi/frame_section.h"
#include "cfi/registers.h"
#include "cfi/row.h"

namespace unspool::cfi {

// Fails if the caller's pc or sp cannot be had. Any other register that cannot
// be had is left unknown, since few frames need it. `section` holds the row's
// expressions, and may be null if it has none. The row must not be the root.
EvaluationError ApplyRow(const Row& row, const FrameSection* section,
                         const Registers& callee, MemoryReader memory,
                         Registers* caller);

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_APPLY_ROW_H_
