// The ways of finding a frame's caller.
#ifndef UNSPOOL_UNWIND_STRATEGY_H_
#define UNSPOOL_UNWIND_STRATEGY_H_

#include <cstdint>

namespace unspool {

// In the order that they are tried.
enum class Strategy : uint8_t {
  kRegisteredCode,
  kGdbInterface,
  kModuleCfi,
  kFailedCall,
  kRuntimeLayout,
  kAnalysis,
  kStackScan,
  kNearbyPrologue,
  // Not a strategy, but the check of what one has found.
  kCheck,
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_STRATEGY_H_
