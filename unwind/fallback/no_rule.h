// What a walk does where nothing describes the code. Signal-safe.
#ifndef UNSPOOL_UNWIND_FALLBACK_NO_RULE_H_
#define UNSPOOL_UNWIND_FALLBACK_NO_RULE_H_

#include <cstdint>
#include <optional>

#include "unwind/address_space.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// Fills in `caller`, its method included, or says why it cannot. `options` are
// those of the capture.
std::optional<Stop> FindCallerWithoutRule(AddressSpace& space,
                                          const WalkFrame& callee,
                                          const FoundRule& found, Pinned pinned,
                                          unsigned options, StackMemory& memory,
                                          WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_FALLBACK_NO_RULE_H_
