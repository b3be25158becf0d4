// Keeps the signals of faults unblocked, while the program sees the mask that
// it has set. A fault whose signal is blocked kills without a handler, and so
// without a report. Signal-safe.
//
// The kernel and libc restore masks behind our back, in sigreturn, siglongjmp
// and swapcontext. So what the program sees is looked up by the real mask, and
// one that we do not know is taken at its word.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_MASKS_H_
#define UNSPOOL_INTERPOSE_PRELOAD_MASKS_H_

#include <optional>

#include "base/os/signals.h"
#include "interpose/preload/guest.h"

namespace unspool::preload {

// Its bit marks a disguise, so it may be unblocked while the program believes
// otherwise. The kernel never raises it.
inline constexpr int kDisguiseSignal = SIGSTKFLT;

// The mask that the program believes it has.
SignalMask ShownMask(const GuestThread& thread, SignalMask real);

// Takes faults out of the calling thread's mask.
void UnblockFaults();

// The real mask for a handler whose action blocks `added`, or nothing if the
// kernel has set that already. `interrupted` is a real mask too.
std::optional<SignalMask> MaskForHandler(GuestThread* thread,
                                         SignalMask interrupted,
                                         SignalMask added, bool is_all_blocked);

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
