// The values of rule_cache. Signal-safe.
#ifndef UNSPOOL_UNWIND_CACHED_RULE_H_
#define UNSPOOL_UNWIND_CACHED_RULE_H_

#include <cstdint>

#include "cfi/cpu.h"

namespace unspool {

// Nothing tells unspool of a dlclose. So a rule from a library that can be
// unloaded names its owner, which a walk checks before it trusts the rule. See
// known_modules.h.
using Owner = uint32_t;
// For code that stays, or whose rules are forgotten when it goes.
inline constexpr Owner kPermanentOwner = 0;

// Cached under the address after the one that it is for, so that a return
// address is its own key. A miss reads as CompactRule::None().
class CachedRule {
 public:
  static constexpr int kTagBits = 32 - cfi::CompactRule::kBits;
  static constexpr uint32_t kInferredFlag = 1 << (kTagBits - 1);
  static constexpr uint32_t kOwnerMask = kInferredFlag - 1;

  // A rule that instruction analysis found.
  static constexpr CachedRule Inferred(cfi::CompactRule rule, Owner owner) {
    return {rule, owner | kInferredFlag};
  }

  constexpr explicit CachedRule(uint32_t bits) : bits_(bits) {}
  constexpr CachedRule(cfi::CompactRule rule, Owner owner)
      : bits_(rule.bits() << kTagBits | owner) {}

  constexpr uint32_t bits() const { return bits_; }
  constexpr Owner owner() const { return bits_ & kOwnerMask; }
  constexpr bool is_inferred() const { return (bits_ & kInferredFlag) != 0; }
  // Whether it is a rule of `owner`, and not inferred.
  constexpr bool is_declared_by(Owner owner) const {
    return ((bits_ ^ owner) & (kInferredFlag | kOwnerMask)) == 0;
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
