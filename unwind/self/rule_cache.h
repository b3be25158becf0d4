// This process's compact rules, by return address. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_RULE_CACHE_H_
#define UNSPOOL_UNWIND_SELF_RULE_CACHE_H_

#include "base/sync/address_cache.h"

namespace unspool {

// Its values are CachedRules.
[[gnu::visibility("hidden")]] extern constinit AddressCache rule_cache;

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_RULE_CACHE_H_
