// The hot loop: steps through frames whose rules are cached. Signal-safe.
#ifndef UNSPOOL_UNWIND_CACHED_WALK_H_
#define UNSPOOL_UNWIND_CACHED_WALK_H_

#include <unspool/unspool.h>

#include <cstdint>
#include <type_traits>

#include "base/address_cache.h"
#include "unwind/cached_rule.h"
#include "unwind/cpu.h"
#include "unwind/frame.h"
#include "unwind/known_modules.h"
#include "unwind/trace_writer.h"

namespace unspool {

// The part of a walk's state that the loop reads and updates.
struct CachedWalk {
  // Its pc is a return address, and has not been stored yet.
  CompactFrame frame;
  // Not kept up for a trace of bare pcs.
  unspool_method method;
  // All from frame.sp up to here may be loaded directly.
  uint64_t stack_end;
  Pinned pinned;
  // The library that this walk last found to be loaded.
  Owner checked_owner;
  bool reached_root = false;
};

// Steps by the plain rules of one owner. Returns the end of the stored frames,
// and in `last` the cache's answer for the frame that it stopped at. It calls
// nothing, so all of its state stays in registers.
template <typename Output>
[[gnu::always_inline]] inline Output WalkFramesOf(Owner owner, CachedWalk& walk,
                                                  Output next, Output end,
                                                  CachedRule* last) {
  const CachedRule frame_record(cfi::CompactRule::FrameRecord(), owner);
  const uint64_t stack_end = walk.stack_end;
  CompactFrame frame = walk.frame;
  unspool_method method = walk.method;
  CachedRule cached(0);
  for (; next != end; ++next) {
    const CompactFrame callee = frame;
    cached = CachedRule(rule_cache.Find(callee.pc));
    if (cached == frame_record) {
      if (!cpu::StepByFrameRecord(frame, stack_end)) break;
      Store(next, callee, method);
      method = UNSPOOL_METHOD_FRAME_POINTER;
    } else {
      if (!cached.is_declared_by(owner) || !cached.rule().has_size() ||
          !cpu::StepBySize(cached.rule(), frame, stack_end)) [[unlikely]] {
        break;
      }
      Store(next, callee, method);
      method = cached.rule().uses_frame_pointer() ? UNSPOOL_METHOD_FRAME_POINTER
                                                  : UNSPOOL_METHOD_TABLE;
    }
  }
  walk.frame = frame;
  if constexpr (!std::is_same_v<Output, void**>) walk.method = method;
  *last = cached;
  return next;
}

// Stores frames from `next` on, and returns the end of those that it stored. It
// stops at `end`, at the root, or at a frame that needs more than the cache.
// `Output` is a pointer, or acts like one; Store() writes through it.
template <typename Output>
Output WalkCachedFrames(CachedWalk& walk, Output next, Output end) {
  Owner owner = kPermanentOwner;
  for (bool may_stall = true;; may_stall = false) {
    const Output start = next;
    CachedRule cached(0);
    next = WalkFramesOf(owner, walk, next, end, &cached);
    if (next == end || cached.is_inferred()) return next;
    if (cached.owner() == owner) {
      walk.reached_root = cached.rule() == cfi::CompactRule::Root();
      if (walk.reached_root) Store(next++, walk.frame, walk.method);
      return next;
    }
    // A second change of owner at one frame: the entry is being rewritten.
    if (next == start && !may_stall) return next;

    owner = cached.owner();
    if (owner == kPermanentOwner || owner == walk.checked_owner) continue;
    if (!OwnerIsLoadedAt(owner, walk.frame.pc - 1, walk.pinned)) return next;
    walk.checked_owner = owner;
  }
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_CACHED_WALK_H_
