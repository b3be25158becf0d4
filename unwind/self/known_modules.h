// The modules that captures have met, so that each is described only once and
// its rules can be cached with no call to unspool_prepare. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_KNOWN_MODULES_H_
#define UNSPOOL_UNWIND_SELF_KNOWN_MODULES_H_

#include <cstdint>
#include <optional>

#include "unwind/cached_rule.h"
#include "unwind/self/loaded_module.h"

namespace unspool {

// Maps their table now, since a capture may not call mmap in a sandbox.
void ReserveKnownModules();

// Finds the module whose mapping holds `address`.
bool FindModule(uint64_t address, Pinned pinned, Module* module);

// Records a module, or what has since been learnt about it.
void RememberModule(const Module& module);

// The module slot to give a module's cached rules. Empty if they must not be
// cached.
std::optional<ModuleSlot> SlotOf(const Module& module);

// Whether the module that `module_slot` stands for holds `address` now. A
// module slot can be reused, so look a rule up again after the first check of
// its module slot.
bool SlotIsLoadedAt(ModuleSlot module_slot, uint64_t address, Pinned pinned);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_KNOWN_MODULES_H_
