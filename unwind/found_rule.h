// What the search for an address's unwind rule comes back with. Signal-safe.
#ifndef UNSPOOL_UNWIND_FOUND_RULE_H_
#define UNSPOOL_UNWIND_FOUND_RULE_H_

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/sync/address_cache.h"
#include "cfi/cpu.h"
#include "unwind/cached_rule.h"

namespace unspool {

enum class RuleOrigin : uint8_t {
  // A table, or the cache in front of them.
  kTable,
  kInterpretedCfi,
  // The same, at the cost of opening the module's file.
  kCfiInFile,
  // Cached from an earlier analysis of the code.
  kInferred,
  // The JIT declared that the code keeps a frame pointer. The rule does not
  // hold in a prologue or an epilogue.
  kFramePointerPromise,
  // See CachedRule::V8CallSite.
  kV8CallSite,
};

struct FoundRule {
  cfi::CompactRule rule = cfi::CompactRule::None();
  RuleOrigin origin = RuleOrigin::kTable;
  // Whether `code` may be loaded directly. Never so for generated code, which
  // may be execute-only, or behind a protection key that signal handlers lack.
  bool code_is_readable = false;
  // In a module that is never unloaded.
  bool is_permanent = false;
  // An earlier analysis of the same code, which is V8's, has failed.
  bool has_defeated_analysis = false;
  // In a module, but outside its code.
  bool is_known_data = false;
  // The module's code, or the registered range, around the address. Empty for
  // anonymous code, and after a hit in the cache.
  AddressRange code = {};
  // Empty if what is learnt about this code must not be cached.
  std::optional<ModuleSlot> module_slot = std::nullopt;
  AddressCache::Ticket ticket = {};

  bool is_known_code() const {
    return rule != cfi::CompactRule::None() || !code.empty() ||
           origin == RuleOrigin::kV8CallSite;
  }
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_FOUND_RULE_H_
