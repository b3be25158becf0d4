#include "unwind/self/rule_cache.h"

#include "jitreg/registry/registry.h"

namespace unspool {

constinit AddressCache rule_cache;

// A rule is cached under the address after its own.
void jitreg::ForgetCachedRules(AddressRange code) {
  rule_cache.Forget({code.start + 1, code.end + 1});
}

}  // namespace unspool
