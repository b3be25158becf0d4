// Tells whether another thread has room for a signal, without sending it one.
//
// Only a thread itself can install an alternate stack. So the first signal to
// one that has not called us lands on whatever stack it is running on, and a
// small fiber's would overflow.
#ifndef UNSPOOL_PROFILE_INSIDE_STACK_WATCH_H_
#define UNSPOOL_PROFILE_INSIDE_STACK_WATCH_H_

#include <cstdint>

#include "base/address_range.h"
#include "base/memory/scratch_vector.h"
#include "profile/inside/perf_event.h"

namespace unspool::profile {

// The process's mappings, read when they are first needed.
class StackMap {
 public:
  // Whether `sp` is known to be well above the end of a stack.
  bool HasRoom(uint32_t thread, uint64_t sp);

 private:
  ScratchVector<AddressRange> mappings_;
};

class StackWatch {
 public:
  enum class Verdict : uint8_t { kUndecided, kHasRoom, kMayLackRoom };

  // Call it until it has decided. Unless `is_signalled_asleep`, that takes a
  // millisecond of the thread's CPU time.
  Verdict Check(uint32_t thread, bool is_signalled_asleep, StackMap& stacks);
  void Stop() { event_.Close(); }

 private:
  Verdict Start(uint32_t thread, bool is_signalled_asleep, StackMap& stacks);

  // It records the stack pointer, and sends no signal.
  PerfEvent event_;
  uint32_t sightings_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_STACK_WATCH_H_
