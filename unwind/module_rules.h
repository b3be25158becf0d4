// Unwind rules for the code of loaded modules: from the merged table, or else
// from their CFI. Signal-safe.
#ifndef UNSPOOL_UNWIND_MODULE_RULES_H_
#define UNSPOOL_UNWIND_MODULE_RULES_H_

#include <optional>

#include "base/stack_memory.h"
#include "cfi/expression.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/module.h"

namespace unspool {

// Whether it is the address that makecontext has a fiber return to.
bool IsFiberRoot(uint64_t return_address);

// Leaves `found` alone if the address is in no module. Returns whether
// the rule had to be read from a file.
bool FindModuleRule(CodeAddress code, Pinned pinned, FoundRule* found);

// See StepByFullCfi.
std::optional<cfi::EvaluationError> StepByModuleCfi(const WalkFrame& callee,
                                                    Pinned pinned,
                                                    StackMemory& memory,
                                                    WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_MODULE_RULES_H_
