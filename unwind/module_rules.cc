#include "unwind/module_rules.h"

#include <ucontext.h>

#include <atomic>

#include "unwind/cpu.h"
#include "unwind/known_modules.h"
#include "unwind/merged_table.h"
#include "unwind/module_cfi.h"
#include "unwind/row_step.h"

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

// Returns whether the rule came from a file.
[[gnu::noinline]] bool Interpret(Module& module, uint64_t address,
                                 Pinned pinned, CompactRule* rule) {
  ModuleCfi cfi;
  const cfi::RowLookup lookup = cfi.FindRow(module, address, pinned);
  if (lookup == cfi::RowLookup::kFound) {
    *rule = CompactRule::FromRow(cfi.row(), cfi.section()->bytes());
  } else if (lookup == cfi::RowLookup::kMalformed) {
    *rule = CompactRule::FullCfi();
  }
  return cfi.came_from_file();
}

}  // namespace

bool IsFiberRoot(uint64_t return_address) {
  return return_address == fiber_root.load(std::memory_order_relaxed);
}

bool FindModuleRule(CodeAddress code, Pinned pinned, FoundRule* found) {
  const uint64_t address = code.lookup_address();
  Module module;
  bool came_from_file = false;
  bool came_from_table = false;
  if (const auto rule = LookUpMergedTable(address, pinned, &module)) {
    found->rule = *rule;
    came_from_table = *rule != CompactRule::None();
  } else if (FindModule(address, pinned, &module)) {
    if (!module.code.Contains(address)) {
      found->is_known_data = !found->is_known_code();
      return false;
    }
    came_from_file = Interpret(module, address, pinned, &found->rule);
    found->origin = RuleOrigin::kInterpretedCfi;
  } else {
    return false;
  }

  if ((code.is_return_address() && IsFiberRoot(code.pc)) ||
      (found->rule == CompactRule::None() &&
       module.start_up_code.Contains(address))) {
    found->rule = CompactRule::Root();
  }
  found->code = module.code;
  found->code_is_readable =
      module.code_is_readable && module.MemoryCopier(pinned).in_place();
  found->owner = came_from_table || module.StaysLoaded(pinned) ? OwnerOf(module)
                                                               : std::nullopt;
  return came_from_file;
}

std::optional<cfi::EvaluationError> StepByModuleCfi(const WalkFrame& callee,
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
  return StepByRow(lookup, cfi.row(), cfi.section(), callee, memory, caller);
}

}  // namespace unspool
