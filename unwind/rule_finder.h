// Finds the unwind rule for an address, from the cheapest source that has it:
// the cache, the merged table, or the module's CFI. Signal-safe.
#ifndef UNSPOOL_UNWIND_RULE_FINDER_H_
#define UNSPOOL_UNWIND_RULE_FINDER_H_

#include <optional>

#include "base/stack_memory.h"
#include "cfi/cpu.h"
#include "cfi/expression.h"
#include "unwind/frame.h"
#include "unwind/module.h"

namespace unspool {

struct FoundRule {
  cfi::CompactRule rule = cfi::CompactRule::None();
  // In a module's code, whether or not that has a rule.
  bool is_known_code = false;
  bool was_interpreted = false;
  // In a module, but outside its code.
  bool is_known_data = false;
};

FoundRule FindRule(CodeAddress code, Pinned pinned);

// Steps by the whole CFI row, which restores all registers. Empty if there is
// no CFI for the frame.
std::optional<cfi::EvaluationError> StepByFullCfi(const WalkFrame& callee,
                                                  Pinned pinned,
                                                  StackMemory& memory,
                                                  WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_RULE_FINDER_H_
