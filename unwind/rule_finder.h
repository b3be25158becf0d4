// Finds the unwind rule for an address, from the cheapest source that has it:
// the cache, then generated code, then modules. Signal-safe.
#ifndef UNSPOOL_UNWIND_RULE_FINDER_H_
#define UNSPOOL_UNWIND_RULE_FINDER_H_

#include <optional>

#include "cfi/cpu.h"
#include "cfi/expression.h"
#include "unwind/address_space.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// `options` are those of the capture.
FoundRule FindRule(AddressSpace& space, CodeAddress code, Pinned pinned,
                   unsigned options);

// Steps by the whole CFI row, which restores all registers. Empty if there is
// no CFI for the frame.
std::optional<cfi::EvaluationError> StepByFullCfi(AddressSpace& space,
                                                  const WalkFrame& callee,
                                                  Pinned pinned,
                                                  StackMemory& memory,
                                                  WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_RULE_FINDER_H_
