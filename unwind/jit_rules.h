// Unwind rules for generated code. Signal-safe.
#ifndef UNSPOOL_UNWIND_JIT_RULES_H_
#define UNSPOOL_UNWIND_JIT_RULES_H_

#include <optional>

#include "base/stack_memory.h"
#include "cfi/expression.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"

namespace unspool {

// Leaves `found` alone if no generated code is known at the address.
void FindJitRule(CodeAddress code, FoundRule* found);

// See StepByFullCfi.
std::optional<cfi::EvaluationError> StepByJitCfi(const WalkFrame& callee,
                                                 StackMemory& memory,
                                                 WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_JIT_RULES_H_
