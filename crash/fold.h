// Shortens a deep stack so that both its ends show. Signal-safe.
#ifndef UNSPOOL_CRASH_FOLD_H_
#define UNSPOOL_CRASH_FOLD_H_

#include <unspool/unspool.h>

#include <span>

#include "crash/arena.h"
#include "crash/report.h"

namespace unspool::crash {

// A run of up to 64 frames that recurs shows once. If more than 512 frames are
// left, the middle ones are left out.
std::span<Frame> Fold(std::span<const unspool_frame> frames, Arena& arena);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FOLD_H_
