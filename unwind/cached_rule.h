// The values of a cache of rules. Signal-safe.
#ifndef UNSPOOL_UNWIND_CACHED_RULE_H_
#define UNSPOOL_UNWIND_CACHED_RULE_H_

#include <cstdint>

#include "cfi/cpu.h"

namespace unspool {

// Nothing tells unspool of a dlclose. So a rule from a library that can be
// unloaded names the library's slot in self/known_modules.h, and a walk checks
// that the library is still there before it trusts the rule.
using ModuleSlot = uint32_t;
// For code that stays, or whose rules are forgotten when it goes.
inline constexpr ModuleSlot kPermanentSlot = 0;

// Cached under the address after the one that it is for, so that a return
// address is its own key. A miss reads as CompactRule::None().
class CachedRule {
 public:
  static constexpr int kTagBits = 32 - cfi::CompactRule::kBits;
  static constexpr uint32_t kInferredFlag = 1 << (kTagBits - 1);
  static constexpr uint32_t kSlotMask = kInferredFlag - 1;

  // A rule that instruction analysis found.
  static constexpr CachedRule Inferred(cfi::CompactRule rule,
                                       ModuleSlot module_slot) {
    return {rule, module_slot | kInferredFlag};
  }

  // A return address in V8's code, which has been checked. It has no rule,
  // since each such frame is still to be checked for V8's mark.
  static constexpr CachedRule V8CallSite(ModuleSlot module_slot) {
    return Inferred(cfi::CompactRule::FullCfi(), module_slot);
  }

  constexpr explicit CachedRule(uint32_t bits) : bits_(bits) {}
  constexpr CachedRule(cfi::CompactRule rule, ModuleSlot module_slot)
      : bits_(rule.bits() << kTagBits | module_slot) {}

  constexpr uint32_t bits() const { return bits_; }
  constexpr ModuleSlot module_slot() const { return bits_ & kSlotMask; }
  constexpr bool is_inferred() const { return (bits_ & kInferredFlag) != 0; }
  constexpr bool is_v8_call_site() const {
    return *this == V8CallSite(module_slot());
  }
  // Whether it is a rule of `module_slot`, and not inferred.
  constexpr bool is_declared_by(ModuleSlot module_slot) const {
    return ((bits_ ^ module_slot) & (kInferredFlag | kSlotMask)) == 0;
  }
  constexpr cfi::CompactRule rule() const {
    return cfi::CompactRule(bits_ >> kTagBits);
  }
  constexpr bool operator==(const CachedRule&) const = default;

 private:
  uint32_t bits_;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_CACHED_RULE_H_
