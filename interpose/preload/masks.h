// Keeps the signals of faults unblocked, while the program sees the mask that
// it has set. A fault whose signal is blocked kills without a handler, and so
// without a report. Signal-safe.
//
// The kernel and libc restore masks behind our back, in sigreturn, siglongjmp
// and swapcontext. So what the program sees is looked up by the real mask, and
// one that we do not know is taken at its word.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_MASKS_H_
#define UNSPOOL_INTERPOSE_PRELOAD_MASKS_H_

#include "base/signals.h"
#include "interpose/preload/guest.h"

namespace unspool::preload {

// The signals that the program believes blocked, and that are not.
SignalMask HiddenSignals(const GuestThread& thread, SignalMask real);

// Takes faults out of the calling thread's mask.
void UnblockFaults();

// The same as a handler starts, whose mask the kernel has made from the real
// mask `interrupted`.
void UnblockFaultsInHandler(GuestThread& thread, SignalMask interrupted);

// Gives the kernel the mask that the program sees, for a new program to
// inherit. Returns the real mask that it replaced.
SignalMask RevealMask();

// For the calls that change the mask where we cannot step in.
template <typename Call>
auto WithMaskRevealed(Call call) {
  RevealMask();
  const auto result = call();
  UnblockFaults();
  return result;
}

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_MASKS_H_
