#include "unwind/modules/module_rules.h"

#include "unwind/modules/module_cfi.h"
#include "unwind/row_step.h"

namespace unspool {
namespace {

using cfi::CompactRule;

[[gnu::noinline]] void Interpret(AddressSpace& space, Module& module,
                                 uint64_t address, Pinned pinned,
                                 FoundRule* found) {
  ModuleCfi cfi(space);
  const cfi::RowLookup lookup = cfi.FindRow(module, address, pinned);
  if (lookup == cfi::RowLookup::kFound) {
    found->rule = CompactRule::FromRow(cfi.row(), cfi.section()->bytes());
  } else if (lookup == cfi::RowLookup::kMalformed) {
    found->rule = CompactRule::FullCfi();
  }
  found->origin = cfi.came_from_file() ? RuleOrigin::kCfiInFile
                                       : RuleOrigin::kInterpretedCfi;
}

}  // namespace

void FindModuleRule(AddressSpace& space, CodeAddress code, Pinned pinned,
                    FoundRule* found) {
  const uint64_t address = code.lookup_address();
  Module module;
  bool came_from_table = false;
  if (const auto rule = space.LookUpTable(address, pinned, &module)) {
    found->rule = *rule;
    came_from_table = *rule != CompactRule::None();
  } else if (!space.FindModule(address, pinned, &module)) {
    return space.Decline(Strategy::kModuleCfi, "no module holds the address");
  } else if (!module.code.Contains(address)) {
    found->is_known_data = !found->is_known_code();
    return space.Decline(Strategy::kModuleCfi,
                         "the address is in a module, but outside its code");
  } else {
    Interpret(space, module, address, pinned, found);
  }

  if ((code.is_return_address() && space.IsFiberRoot(code.pc)) ||
      (found->rule == CompactRule::None() &&
       module.start_up_code.Contains(address))) {
    found->rule = CompactRule::Root();
  }
  if (found->rule == CompactRule::None())
    space.Decline(Strategy::kModuleCfi,
                  module.eh_frame_start == 0 && module.debug_frame.empty()
                      ? "the module has no CFI that can be read"
                      : "no FDE of the module covers the address");
  found->code = module.code;
  found->is_permanent = module.permanent;
  found->code_is_readable =
      module.code_is_readable && space.ReaderOf(module, pinned).in_place();
  found->module_slot = came_from_table || module.StaysLoaded(pinned)
                           ? space.SlotOf(module)
                           : std::nullopt;
}

std::optional<cfi::EvaluationError> StepByModuleCfi(AddressSpace& space,
                                                    const WalkFrame& callee,
                                                    Pinned pinned,
                                                    StackMemory& memory,
                                                    WalkFrame* caller) {
  const uint64_t address = callee.code().lookup_address();
  Module module;
  if (!space.LookUpTable(address, pinned, &module) &&
      !space.FindModule(address, pinned, &module)) {
    return std::nullopt;
  }
  ModuleCfi cfi(space);
  const cfi::RowLookup lookup = cfi.FindRow(module, address, pinned);
  return StepByRow(lookup, cfi.row(), cfi.section(), callee, memory, caller);
}

}  // namespace unspool
