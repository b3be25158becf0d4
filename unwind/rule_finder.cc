#include "unwind/rule_finder.h"

#include "base/address_cache.h"
#include "unwind/cached_rule.h"
#include "unwind/cpu.h"
#include "unwind/gdb_code.h"
#include "unwind/jit_rules.h"
#include "unwind/known_modules.h"
#include "unwind/module_rules.h"

namespace unspool {
namespace {

using cfi::CompactRule;

CachedRule FindInCache(uint64_t address, Pinned pinned) {
  const CachedRule cached(rule_cache.Find(address + 1));
  const bool valid = cached.owner() == kPermanentOwner ||
                     (OwnerIsLoadedAt(cached.owner(), address, pinned) &&
                      rule_cache.Find(address + 1) == cached.bits());
  return valid ? cached : CachedRule(0);
}

void Cache(CodeAddress code, const FoundRule& found, CachedRule rule) {
  if (rule.rule() != CompactRule::None() && rule.rule().suits_call_site()) {
    const uint64_t key = code.lookup_address() + 1;
    rule_cache.Insert(found.ticket, key, rule.bits());
    cpu::NoteCachedRule(key, rule.rule());
  }
}

}  // namespace

FoundRule FindRule(CodeAddress code, Pinned pinned, unsigned options) {
  const CachedRule cached = FindInCache(code.lookup_address(), pinned);
  if (cached.is_inferred()) {
    if ((options & UNSPOOL_NO_ANALYSIS) == 0) {
      return {cached.rule(), RuleOrigin::kInferred};
    }
  } else if (cached.rule() != CompactRule::None()) {
    return {cached.rule()};
  }

  FoundRule found = {.ticket = rule_cache.TakeTicket()};
  // A JIT may describe code that lies in a module, as V8's built-ins do.
  FindJitRule(code, &found);
  const bool was_costly =
      found.rule == CompactRule::None() && FindModuleRule(code, pinned, &found);
  // A listed object also comes before a jitdump, whose code may be gone.
  if (found.rule == CompactRule::None() || !found.owner) {
    FindGdbRule(code, &found);
  }
  // Interrupted pcs are too many, and would push the return addresses out.
  if (found.owner && (code.is_return_address() || was_costly)) {
    Cache(code, found, CachedRule(found.rule, *found.owner));
  }
  return found;
}

void CacheInferredRule(CodeAddress code, const FoundRule& found,
                       CompactRule rule) {
  if (found.owner && found.rule == CompactRule::None()) {
    Cache(code, found, CachedRule::Inferred(rule, *found.owner));
  }
}

std::optional<cfi::EvaluationError> StepByFullCfi(const WalkFrame& callee,
                                                  Pinned pinned,
                                                  StackMemory& memory,
                                                  WalkFrame* caller) {
  if (const auto error = StepByJitCfi(callee, memory, caller)) return error;
  return StepByModuleCfi(callee, pinned, memory, caller);
}

}  // namespace unspool
