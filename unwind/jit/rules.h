// Unwind rules for generated code. Signal-safe.
#ifndef UNSPOOL_UNWIND_JIT_RULES_H_
#define UNSPOOL_UNWIND_JIT_RULES_H_

#include <optional>

#include "cfi/expression.h"
#include "unwind/address_space.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// Asks each of jitreg::kSources in turn. Leaves `found` alone if no generated
// code is known at the address.
void FindJitRule(AddressSpace& space, CodeAddress code, FoundRule* found);

// See StepByFullCfi.
std::optional<cfi::EvaluationError> StepByJitCfi(AddressSpace& space,
                                                 const WalkFrame& callee,
                                                 StackMemory& memory,
                                                 WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_JIT_RULES_H_
