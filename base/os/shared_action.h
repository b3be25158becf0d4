// Signal-safe.
#ifndef UNSPOOL_BASE_OS_SHARED_ACTION_H_
#define UNSPOOL_BASE_OS_SHARED_ACTION_H_

#include <atomic>
#include <cstdint>

#include "base/os/signals.h"

namespace unspool {

// A handler in another thread may be reading while one writes. The worst that
// it sees is one action's handler with another's flags.
class SharedAction {
 public:
  Action Load() const {
    return {handler_.load(), flags_.load(), nullptr, mask_.load()};
  }

  void Store(const Action& action) {
    flags_ = action.flags;
    mask_ = action.mask;
    handler_ = action.handler;
  }

 private:
  std::atomic<Handler> handler_ = nullptr;
  std::atomic<uint64_t> flags_ = 0;
  std::atomic<SignalMask> mask_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_SHARED_ACTION_H_
