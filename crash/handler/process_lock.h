// A lock that is only ever tried, and that a forked child finds free.
// Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_PROCESS_LOCK_H_
#define UNSPOOL_CRASH_HANDLER_PROCESS_LOCK_H_

#include <atomic>
#include <cstdint>

#include "base/os/signals.h"

namespace unspool::crash {

class ProcessLock {
 public:
  bool TryLock() {
    // Pairs with the store in Unlock.
    uint64_t seen = holder_.load();
    return seen >> 32 != ProcessId() &&
           holder_.compare_exchange_strong(seen, Caller());
  }

  void Unlock() { holder_.store(0); }

  bool IsHeldByCaller() const { return holder_.load() == Caller(); }

 private:
  static uint64_t Caller() { return uint64_t{ProcessId()} << 32 | ThreadId(); }

  std::atomic<uint64_t> holder_ = 0;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_PROCESS_LOCK_H_
