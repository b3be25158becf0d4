// One index over the precomputed tables of all prepared modules.
#ifndef UNSPOOL_UNWIND_SELF_MERGED_TABLE_H_
#define UNSPOOL_UNWIND_SELF_MERGED_TABLE_H_

#include <cstdint>
#include <optional>
#include <span>

#include "cfi/cpu.h"
#include "unwind/self/loaded_module.h"

namespace unspool {

// The rule for `address`, which may be None(), and the module that it is from.
// Empty unless the module that holds `address` now has a table. Signal-safe.
std::optional<cfi::CompactRule> LookUpMergedTable(uint64_t address,
                                                  Pinned pinned,
                                                  Module* module);

// The same for live frames, in fewer cache lines. None() if there is no rule.
// Signal-safe.
cfi::CompactRule LookUpTableRule(uint64_t address);

// The rest is thread-safe, but not signal-safe.

// Replaces any table that overlaps the module's code. Returns false if memory
// runs out.
bool AddToMergedTable(const Module& module,
                      std::span<const uint8_t> eh_frame_table,
                      std::span<const uint8_t> debug_frame_table);

// Frees the tables of modules that are no longer loaded.
void PruneMergedTable();

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_MERGED_TABLE_H_
