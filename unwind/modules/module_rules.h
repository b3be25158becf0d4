// Unwind rules for the code of loaded modules: from a precomputed table, or
// else from their CFI. Signal-safe.
#ifndef UNSPOOL_UNWIND_MODULES_MODULE_RULES_H_
#define UNSPOOL_UNWIND_MODULES_MODULE_RULES_H_

#include <optional>

#include "cfi/expression.h"
#include "unwind/address_space.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// Leaves `found` alone if the address is in no module.
void FindModuleRule(AddressSpace& space, CodeAddress code, Pinned pinned,
                    FoundRule* found);

// See StepByFullCfi.
std::optional<cfi::EvaluationError> StepByModuleCfi(AddressSpace& space,
                                                    const WalkFrame& callee,
                                                    Pinned pinned,
                                                    StackMemory& memory,
                                                    WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_MODULES_MODULE_RULES_H_
