// Signal-safe.
#ifndef UNSPOOL_BASE_TRAMPOLINES_H_
#define UNSPOOL_BASE_TRAMPOLINES_H_

#include <unspool/unspool.h>

#include <span>

namespace unspool {

// A signal handler returns to the first instruction of a trampoline, which no
// call precedes. This marks such frames so that they are looked up at the pc
// itself, and not one byte before it.
inline void MarkTrampolines(std::span<unspool_frame> frames) {
  for (size_t i = 1; i < frames.size(); ++i) {
    if (frames[i].method == UNSPOOL_METHOD_SIGNAL_FRAME)
      frames[i - 1].is_return_address = 0;
  }
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_TRAMPOLINES_H_
