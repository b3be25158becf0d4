// The modules that captures have met, so that each is described only once and
// its rules can be cached with no call to unspool_prepare. Signal-safe.
#ifndef UNSPOOL_UNWIND_KNOWN_MODULES_H_
#define UNSPOOL_UNWIND_KNOWN_MODULES_H_

#include <cstdint>
#include <optional>

#include "unwind/cached_rule.h"
#include "unwind/module.h"

namespace unspool {

// Maps their table now, since a capture may not in a sandbox.
void ReserveKnownModules();

// Finds the module whose mapping holds `address`.
bool FindModule(uint64_t address, Pinned pinned, Module* module);

// Records a module, or what has since been learnt about it.
void RememberModule(const Module& module);

// The owner to give a module's cached rules. Empty if they must not be cached.
std::optional<Owner> OwnerOf(const Module& module);

// Whether the module that `owner` stands for holds `address` now. An owner can
// be reused, so look a rule up again after the first check of its owner.
bool OwnerIsLoadedAt(Owner owner, uint64_t address, Pinned pinned);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_KNOWN_MODULES_H_
