// Puts a walk's frames in the caller's buffer. Signal-safe.
#ifndef UNSPOOL_UNWIND_TRACE_WRITER_H_
#define UNSPOOL_UNWIND_TRACE_WRITER_H_

#include <unspool/unspool.h>

#include <cstdint>
#include <type_traits>

#include "unwind/frame.h"

namespace unspool {

inline void Store(void** out, const CompactFrame& frame, unspool_method,
                  bool /*is_return_address*/ = true) {
  *out = reinterpret_cast<void*>(frame.pc);
}

inline void Store(unspool_frame* out, const CompactFrame& frame,
                  unspool_method method, bool is_return_address = true) {
  *out = {frame.pc, frame.sp, method, is_return_address ? 1U : 0U};
}

// A skipped frame is only counted.
inline void Store(int /*index*/, const CompactFrame&, unspool_method) {}

// `Element` is void* or unspool_frame.
template <typename Element>
struct TraceWriter {
  Element* next;
  Element* end;
  int frames_to_skip;

  // A bare trace does not say why it ended, so it need not look further.
  bool is_done() const { return std::is_pointer_v<Element> && next == end; }

  // Returns false if the buffer is full.
  bool Append(const WalkFrame& frame) {
    if (frames_to_skip > 0) {
      --frames_to_skip;
      return true;
    }
    if (next == end) return false;
    Store(next++, {frame.registers.pc(), frame.registers.sp(), 0}, frame.method,
          frame.code().is_return_address());
    return true;
  }
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_TRACE_WRITER_H_
