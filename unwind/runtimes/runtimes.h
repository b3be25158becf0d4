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
  // AddressSpace::ModulesVersion when all modules were last examined.
  std::atomic<uint64_t> examined_version = 0;
  // An address in one that could not be examined then, or 0. The loader lists a
  // library well before it can be looked up.
  std::atomic<uint64_t> postponed = 0;
};

// Examines the modules that it has not yet.
void FindRuntimes(AddressSpace& space);

// Call it for each frame that may be a runtime's. It examines the modules only
// if they have changed.
void FindRuntimesIfDue(AddressSpace& space);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_RUNTIMES_RUNTIMES_H_
