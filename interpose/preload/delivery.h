// Hands a signal to the program's handler as the kernel would have without us:
// on the same stack, with the same room, and with no frame of ours in between.
// Signal-safe.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_DELIVERY_H_
#define UNSPOOL_INTERPOSE_PRELOAD_DELIVERY_H_

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "base/address_range.h"
#include "base/os/signals.h"

namespace unspool::preload {

// Each CPU's enter.S knows this layout.
struct Delivery {
  static constexpr SignalMask kSameMask = kAllSignals;

  int64_t signal;
  siginfo_t* info;
  ucontext_t* context;
  // The stack pointer that the handler starts with.
  uint64_t sp;
  // The frame pointer that it starts with.
  uint64_t frame_pointer;
  // It is jumped to with the first three as its arguments.
  Handler handler;
  // It is set once the stack has changed.
  SignalMask mask;
};

extern "C" {

// The handler that the kernel has. It fills in a Delivery, has
// UnspoolRouteSignal change that, and jumps as that says.
void UnspoolEnterProgramsHandler(int signal, siginfo_t* info, void* context);
void UnspoolRouteSignal(Delivery& delivery);

}  // extern "C"

// What depends on the CPU.

// Whether the kernel has called the handler, and not a sanitizer.
bool IsFromKernel(const Delivery& delivery);

uint64_t InterruptedSp(const ucontext_t& context);

// Where the kernel would put the signal's frame on a stack whose free space
// ends at `top`, or below the interrupted code's.
AddressRange PlaceFrame(const Delivery& delivery, uint64_t top);
AddressRange PlaceFrameBelowInterrupted(const Delivery& delivery);

// Corrects the frame's pointers to itself, once it has been copied.
void FixMovedFrame(Delivery& delivery, uint64_t distance);

// The least size that the kernel takes for an alternate stack.
size_t LeastAlternateStackSize();

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_DELIVERY_H_
