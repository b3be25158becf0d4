// Finds the runtimes that announce no unwind rules, but whose layout is known.
// Signal-safe.
#ifndef UNSPOOL_UNWIND_RUNTIMES_RUNTIMES_H_
#define UNSPOOL_UNWIND_RUNTIMES_RUNTIMES_H_

#include <atomic>
#include <cstdint>

#include "unwind/address_space.h"
#include "unwind/runtimes/hotspot.h"

namespace unspool {

// What is known of the runtimes in one address space.
struct Runtimes {
  AddressRange v8_module() const {
    return {v8_start.load(std::memory_order_relaxed),
            v8_end.load(std::memory_order_relaxed)};
  }

  hotspot::Jvm jvm;
  // The module that has V8 in it. A torn pair only fails a check.
  std::atomic<uint64_t> v8_start = 0;
  std::atomic<uint64_t> v8_end = 0;
  // Frames in anonymous code, while no runtime was known.
  std::atomic<uint32_t> unexplained_frames = 0;
};

// Examines every module.
void FindRuntimes(AddressSpace& space);

// Call it for each frame in anonymous code. A runtime is loaded before its code
// runs, so the first search mostly finds it. Later ones, at growing intervals,
// are for a process that had other anonymous code before.
void FindRuntimesIfDue(AddressSpace& space);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_RUNTIMES_RUNTIMES_H_
