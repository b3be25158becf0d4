// What a walk does where nothing describes the code. Signal-safe.
#ifndef UNSPOOL_UNWIND_NO_RULE_H_
#define UNSPOOL_UNWIND_NO_RULE_H_

#include <cstdint>
#include <optional>

#include "base/stack_memory.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"

namespace unspool {

// Fills in `caller`, its method included, or says why it cannot. `options` are
// those of the capture.
std::optional<Stop> FindCallerWithoutRule(const WalkFrame& callee,
                                          const FoundRule& found,
                                          unsigned options, StackMemory& memory,
                                          WalkFrame* caller);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_NO_RULE_H_
