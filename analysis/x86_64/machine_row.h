// Turns what a machine holds at the end of a path into a row. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_X86_64_MACHINE_ROW_H_
#define UNSPOOL_ANALYSIS_X86_64_MACHINE_ROW_H_

#include "analysis/analysis.h"
#include "analysis/x86_64/machine.h"
#include "cfi/row.h"

namespace unspool::cpu {

// `machine` has just returned to `return_address`. Gives kNone, and leaves
// `row` alone, if no sound function would leave that way.
cfi::Inference RowAtExit(const Machine& machine, Value return_address,
                         cfi::Row* row);

// The row for where `machine` is now, having started at a function's entry.
cfi::Inference RowSinceEntry(const Machine& machine, bool lacks_frame_pointer,
                             cfi::Row* row);

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_MACHINE_ROW_H_
