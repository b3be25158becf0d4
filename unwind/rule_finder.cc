#include "unwind/rule_finder.h"

#include "unwind/jit/rules.h"
#include "unwind/modules/module_rules.h"

namespace unspool {

using cfi::CompactRule;

FoundRule FindRule(AddressSpace& space, CodeAddress code, Pinned pinned,
                   unsigned options) {
  const CachedRule cached = space.FindCachedRule(code.lookup_address(), pinned);
  FoundRule found;
  if (cached.rule() != CompactRule::None() &&
      (!cached.is_inferred() || (options & UNSPOOL_NO_ANALYSIS) == 0)) {
    found.rule = cached.rule();
    if (cached.is_inferred()) found.origin = RuleOrigin::kInferred;
    return found;
  }

  found.ticket = space.TakeCacheTicket();
  // A JIT may describe code that lies in a module, as V8's built-ins do.
  FindJitRule(space, code, &found);
  if (found.rule == CompactRule::None())
    FindModuleRule(space, code, pinned, &found);

  // Interrupted pcs are too many, and would push the return addresses out.
  if (found.module_slot && found.rule != CompactRule::None() &&
      found.rule.suits_call_site() &&
      (code.is_return_address() || found.origin == RuleOrigin::kCfiInFile))
    space.CacheRule(found.ticket, code.lookup_address(),
                    CachedRule(found.rule, *found.module_slot));
  return found;
}

std::optional<cfi::EvaluationError> StepByFullCfi(AddressSpace& space,
                                                  const WalkFrame& callee,
                                                  Pinned pinned,
                                                  StackMemory& memory,
                                                  WalkFrame* caller) {
  if (const auto error = StepByJitCfi(space, callee, memory, caller))
    return error;
  return StepByModuleCfi(space, callee, pinned, memory, caller);
}

}  // namespace unspool
