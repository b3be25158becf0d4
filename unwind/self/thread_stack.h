// The part of the calling thread's own stack that is proven readable.
// Signal-safe.
//
// This is the only readability that unspool remembers between captures, because
// a thread's stack lives as long as the thread. A fiber's or an alternate stack
// can be freed at any time.
#ifndef UNSPOOL_UNWIND_SELF_THREAD_STACK_H_
#define UNSPOOL_UNWIND_SELF_THREAD_STACK_H_

#include <atomic>
#include <cstdint>

#include "base/address_range.h"

namespace unspool {

//   top     the thread's descriptor, or the process's arguments
//    |      proven readable
//   proven
//    |      perhaps stack, not probed yet
//   limit   nothing below is this thread's stack
class ThreadStack {
 public:
  // Empty before the thread's first ProveDownTo.
  static AddressRange Proven() {
    // Pairs with the release in ProveDownTo, which a signal may interrupt.
    const uint64_t top = bounds_.top.load(std::memory_order_acquire);
    return {bounds_.proven.load(std::memory_order_relaxed), top};
  }

  // Grows the proven range to hold `address` if that lies on this thread's
  // stack, and returns the range. Each page costs one system call, once.
  static AddressRange ProveDownTo(uint64_t address);

  // The stack below a glibc thread descriptor. Empty for the main thread's.
  static AddressRange DescribedBy(uint64_t descriptor);

 private:
  friend class ThreadStackPeer;

  struct Bounds {
    std::atomic<uint64_t> top;
    std::atomic<uint64_t> proven;
    std::atomic<uint64_t> limit;
  };

  // Any other TLS model may allocate on first use.
  [[gnu::tls_model(
      "initial-exec")]] static constinit thread_local Bounds bounds_;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_THREAD_STACK_H_
