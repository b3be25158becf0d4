// What libunspool_preload.so is doing in this process. Signal-safe.
//
// It lives in other people's programs, which must behave as they do alone. The
// kernel's alternate stacks, signal actions and masks are ours, and the hooks
// show the program those that it has asked for.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_GUEST_H_
#define UNSPOOL_INTERPOSE_PRELOAD_GUEST_H_

#include <atomic>
#include <csignal>
#include <cstdint>

#include "base/os/signal_stack.h"
#include "base/os/signals.h"

namespace unspool::preload {

// Set before the program runs any code, and cleared only by StandDown. If all
// are false, the process is not served. They order no other data.
struct Duties {
  bool any() const { return reports_crashes || records || records_heap; }

  std::atomic<bool> reports_crashes = false;
  std::atomic<bool> records = false;
  std::atomic<bool> records_heap = false;
};
inline constinit Duties duties;

// A mask that the kernel has, and the one that the program takes it for.
struct DisguisedMask {
  SignalMask real;
  SignalMask shown;
};

// It lies in the thread's alternate stack, so a handler finds it from its
// context.
struct GuestThread {
  // Null for a thread that we have not started.
  static GuestThread* Own();
  static GuestThread* Of(const stack_t& alternate_stack);
  static GuestThread& In(AlternateStack& stack);

  // The one that the program has set. Its size is 0 if there is none.
  stack_t programs_stack;
  DisguisedMask disguises[14];
  uint8_t next_disguise;
};

// Makes `stack` the calling thread's, and starts our duties there.
void AdoptThread(AlternateStack& stack);

// Calls function(argument) on our alternate stack, if the thread has one. The
// program's stack may be a fiber's, with no room to spare.
void CallOnAlternateStack(void (*function)(void*), void* argument);

// Gives the kernel the program's own actions, and the calling thread's own mask
// and alternate stack. From then on, the hooks only forward.
void StandDown();

// A child of vfork has its own actions, mask and alternate stack, but shares
// its parent's memory. So it must not change what we keep of them.
bool IsBorrowingMemory();

// Returns false if memory is short.
bool ClaimMemory();

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_GUEST_H_
