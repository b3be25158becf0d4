#include "unwind/rule_finder.h"

#include <ucontext.h>

#include <atomic>

#include "base/address_cache.h"
#include "cfi/apply_row.h"
#include "unwind/cached_rule.h"
#include "unwind/cpu.h"
#include "unwind/known_modules.h"
#include "unwind/merged_table.h"
#include "unwind/module_cfi.h"

namespace unspool {
namespace {

using cfi::CompactRule;

// makecontext plants the entry of a glibc function as the return address of a
// fiber's first frame. No call precedes it, so no rule describes it.
std::atomic<uint64_t> fiber_root = 0;

[[gnu::constructor]] void FindFiberRoot() {
  alignas(16) char stack[256];
  ucontext_t context = {};
  context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
  makecontext(&context, FindFiberRoot, 0);
  fiber_root.store(cpu::ReturnAddressOfNewContext(context),
                   std::memory_order_relaxed);
}

CompactRule FindInCache(uint64_t address, Pinned pinned) {
  const CachedRule cached(rule_cache.Find(address + 1));
  const bool valid = cached.owner() == kPermanentOwner ||
                     (OwnerIsLoadedAt(cached.owner(), address, pinned) &&
                      rule_cache.Find(address + 1) == cached.bits());
  return valid ? cached.rule() : CompactRule::None();
}

struct InterpretedRule {
  CompactRule rule;
  bool came_from_file;
};

[[gnu::noinline]] InterpretedRule Interpret(Module& module, uint64_t address,
                                            Pinned pinned) {
  ModuleCfi cfi;
  switch (cfi.FindRow(module, address, pinned)) {
    case cfi::RowLookup::kFound:
      return {CompactRule::FromRow(cfi.row(), cfi.section().bytes()),
              cfi.came_from_file()};
    case cfi::RowLookup::kMalformed:
      return {CompactRule::FullCfi(), false};
    default:
      return {CompactRule::None(), false};
  }
}

[[gnu::noinline]] FoundRule FindInModules(CodeAddress code, Pinned pinned) {
  const uint64_t address = code.lookup_address();
  const AddressCache::Ticket ticket = rule_cache.TakeTicket();
  // Interrupted pcs are too many, and would push the return addresses out.
  bool worth_caching = code.is_return_address();

  Module module;
  FoundRule found = {.is_known_code = true};
  if (const auto rule = LookUpMergedTable(address, pinned, &module)) {
    found.rule = *rule;
  } else if (FindModule(address, pinned, &module)) {
    if (!module.code.Contains(address)) return {.is_known_data = true};
    const InterpretedRule interpreted = Interpret(module, address, pinned);
    found.rule = interpreted.rule;
    found.was_interpreted = true;
    worth_caching |= interpreted.came_from_file;
  } else {
    return {};
  }

  if ((code.is_return_address() &&
       code.pc == fiber_root.load(std::memory_order_relaxed)) ||
      (found.rule == CompactRule::None() &&
       module.start_up_code.Contains(address))) {
    found.rule = CompactRule::Root();
  }
  if (worth_caching && found.rule != CompactRule::None() &&
      found.rule.suits_call_site()) {
    if (const std::optional<Owner> owner = OwnerOf(module)) {
      rule_cache.Insert(ticket, address + 1,
                        CachedRule(found.rule, *owner).bits());
    }
  }
  return found;
}

}  // namespace

FoundRule FindRule(CodeAddress code, Pinned pinned) {
  const CompactRule cached = FindInCache(code.lookup_address(), pinned);
  if (cached != CompactRule::None()) return {cached, true};
  return FindInModules(code, pinned);
}

std::optional<cfi::EvaluationError> StepByFullCfi(const WalkFrame& callee,
                                                  Pinned pinned,
                                                  StackMemory& memory,
                                                  WalkFrame* caller) {
  const uint64_t address = callee.code().lookup_address();
  Module module;
  if (!LookUpMergedTable(address, pinned, &module) &&
      !FindModule(address, pinned, &module)) {
    return std::nullopt;
  }
  ModuleCfi cfi;
  const cfi::RowLookup lookup = cfi.FindRow(module, address, pinned);
  if (lookup == cfi::RowLookup::kNotCovered) return std::nullopt;
  if (lookup == cfi::RowLookup::kMalformed) {
    return cfi::EvaluationError::kMalformed;
  }
  if (cfi.row().is_signal_frame) caller->pc_kind = PcKind::kInterrupted;
  return cfi::ApplyRow(cfi.row(), &cfi.section(), callee.registers,
                       memory.copier(), &caller->registers);
}

}  // namespace unspool
