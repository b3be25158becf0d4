// Shortens a deep stack so that both its ends show. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_FOLD_H_
#define UNSPOOL_CRASH_GATHER_FOLD_H_

#include <unspool/unspool.h>

#include <span>

#include "crash/format/report.h"
#include "crash/gather/arena.h"

namespace unspool::crash {

// A stack is walked for at most so many frames.
inline constexpr size_t kMaxFrames = 1 << 20;

// A run of up to 64 frames that recurs shows once. If more than 512 frames are
// left, the middle ones are left out.
//
// Gives the thread those frames, and its end.
void FoldInto(Thread& thread, std::span<unspool_frame> frames,
              const unspool_result& result, Arena& arena);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_FOLD_H_
