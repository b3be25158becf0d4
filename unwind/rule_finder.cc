#include "unwind/rule_finder.h"

#include "unwind/jit/rules.h"
#include "unwind/modules/module_rules.h"
#include "unwind/runtimes/runtimes.h"

namespace unspool {

using cfi::CompactRule;

FoundRule FindRule(AddressSpace& space, CodeAddress code, Pinned pinned,
                   unsigned options) {
  const CachedRule cached = space.FindCachedRule(code.lookup_address(), pinned);
  FoundRule found;
  const bool may_infer = (options & UNSPOOL_NO_ANALYSIS) == 0;
  if (cached.is_v8_call_site()) {
    // A library may have been loaded where V8 had its code.
    if (may_infer && code.is_return_address() &&
        (space.runtimes().v8_module().Contains(code.pc) ||
         !space.IsInModule(code.pc))) {
      found.origin = RuleOrigin::kV8CallSite;
      return found;
    }
  } else if (cached.rule() != CompactRule::None() &&
             (!cached.is_inferred() || may_infer)) {
    found.rule = cached.rule();
    if (cached.is_inferred()) found.origin = RuleOrigin::kInferred;
    return found;
  }

  found.ticket = space.TakeCacheTicket();
  // A JIT may describe code that lies in a module, as V8's built-ins do.
  FindJitRule(space, code, &found);
  if (found.rule == CompactRule::None())
    FindModuleRule(space, code, pinned, &found);

  if (found.rule == CompactRule::None() && !found.is_known_data && may_infer &&
      (found.code.empty() ||
       (!code.is_return_address() && found.is_permanent))) {
    if (const auto inferred = space.FindInference(code, pinned);
        inferred && inferred->source.empty() != found.code.empty()) {
      found.rule = inferred->rule;
      found.origin = RuleOrigin::kInferred;
      found.has_defeated_analysis = found.rule == CompactRule::None();
      return found;
    }
  }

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
