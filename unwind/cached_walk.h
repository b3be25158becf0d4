// The hot loop: steps through frames whose rules are cached. Signal-safe.
#ifndef UNSPOOL_UNWIND_CACHED_WALK_H_
#define UNSPOOL_UNWIND_CACHED_WALK_H_

#include <unspool/unspool.h>

#include <cstdint>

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
  unspool_method method;
  // All from frame.sp up to here may be loaded directly.
  uint64_t stack_end;
  Pinned pinned;
  // The library that this walk last found to be loaded.
  Owner checked_owner;
  bool reached_root = false;
};

// Stores frames from `next` on, and returns the end of those that it stored. It
// stops at `end`, at the root, or at a frame that needs more than the cache.
// `Output` is a pointer, or acts like one; Store() writes through it.
template <typename Output>
Output WalkCachedFrames(CachedWalk& walk, Output next, Output end) {
  using cfi::CompactRule;
  CompactFrame frame = walk.frame;
  unspool_method method = walk.method;
  const uint64_t stack_end = walk.stack_end;
  // The owner of the current run of frames.
  Owner owner = kPermanentOwner;
  uint64_t sp_at_owner_change = 0;

  while (next != end) {
    const CompactFrame callee = frame;
    const CachedRule cached(rule_cache.Find(callee.pc));
    if (cached == CachedRule(CompactRule::FrameRecord(), owner)) {
      if (!cpu::StepByFrameRecord(frame, stack_end)) break;
      Store(next++, callee, method);
      method = UNSPOOL_METHOD_FRAME_POINTER;
    } else if (!cached.is_declared_by(owner)) [[unlikely]] {
      if (cached.is_inferred()) break;
      // A second change at one frame means that the entry is being rewritten.
      if (sp_at_owner_change == callee.sp) break;
      sp_at_owner_change = callee.sp;
      owner = cached.owner();
      if (owner == kPermanentOwner || owner == walk.checked_owner) continue;
      if (!OwnerIsLoadedAt(owner, callee.pc - 1, walk.pinned)) break;
      walk.checked_owner = owner;
    } else if (cached.rule().is_frameless()) [[likely]] {
      if (!cpu::StepFrameless(cached.rule(), frame, stack_end)) break;
      Store(next++, callee, method);
      method = UNSPOOL_METHOD_TABLE;
    } else {
      walk.reached_root = cached.rule() == CompactRule::Root();
      if (walk.reached_root) Store(next++, callee, method);
      break;
    }
  }
  walk.frame = frame;
  walk.method = method;
  return next;
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_CACHED_WALK_H_
