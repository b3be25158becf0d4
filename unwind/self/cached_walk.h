// The hot loop: steps through frames whose rules are cached. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_CACHED_WALK_H_
#define UNSPOOL_UNWIND_SELF_CACHED_WALK_H_

#include <unspool/unspool.h>

#include <cstdint>
#include <type_traits>

#include "unwind/cached_rule.h"
#include "unwind/frame.h"
#include "unwind/self/cpu.h"
#include "unwind/self/known_modules.h"
#include "unwind/self/rule_cache.h"
#include "unwind/trace_writer.h"

namespace unspool {

// The part of a walk's state that the loop reads and updates.
struct CachedWalk {
  // Whether the rules of `module_slot`, whose code held `address`, may be used.
  bool CheckSlot(ModuleSlot module_slot, uint64_t address) {
    if (module_slot == kPermanentSlot || module_slot == checked_slot)
      return true;
    if (!SlotIsLoadedAt(module_slot, address,
                        is_live ? Pinned::kYes : Pinned::kNo))
      return false;
    checked_slot = module_slot;
    return true;
  }

  // These two go field by field. If it is copied whole, the compiler keeps a
  // walk in memory and not in registers.
  CachedWalk Copy() const {
    return {{frame.pc, frame.sp, frame.fp},
            method,
            stack_end,
            is_live,
            checked_slot,
            reached_root};
  }
  void Assign(const CachedWalk& other) {
    frame = {other.frame.pc, other.frame.sp, other.frame.fp};
    method = other.method;
    checked_slot = other.checked_slot;
    reached_root = other.reached_root;
  }

  // Its pc is a return address, and has not been stored yet.
  CompactFrame frame;
  // Not updated for a trace of bare pcs.
  unspool_method method;
  // All from frame.sp up to here may be loaded directly.
  uint64_t stack_end;
  // Whether the frames are known to be this thread's real ones.
  bool is_live;
  // The library that this walk last found to be loaded.
  ModuleSlot checked_slot;
  bool reached_root = false;
};

// The rule must suit a call site. Returns false, and changes nothing, if it is
// no plain step or would leave the stack.
inline bool StepDirectly(cfi::CompactRule rule, CachedWalk& walk) {
  if (!(rule == cfi::CompactRule::FrameRecord()
            ? cpu::StepByFrameRecord(walk.frame, walk.stack_end)
            : cpu::StepBySize(rule, walk.frame, walk.stack_end)))
    return false;
  walk.method = rule.uses_frame_pointer() ? UNSPOOL_METHOD_FRAME_POINTER
                                          : UNSPOOL_METHOD_TABLE;
  return true;
}

// Where the loop puts its frames. `Output` is a pointer, or acts like one;
// Store() writes through it.
template <typename Output>
struct TraceSink {
  static constexpr bool kNeedsMethod = !std::is_same_v<Output, void**>;

  bool has_room() const { return next != end; }
  // Is called before the step, so that the loop need not hold two frames. The
  // frame counts only after KeepOffered.
  void Offer(const CompactFrame& frame, unspool_method method) {
    Store(next, frame, method);
  }
  void KeepOffered() { ++next; }

  Output next;
  Output end;
};

// Steps by the plain rules of one module slot. Returns the cache's answer for
// the frame that it stopped at, if the sink wants that. It calls nothing, so
// all of its state stays in registers.
template <typename Sink>
[[gnu::always_inline]] inline CachedRule WalkFramesOf(ModuleSlot module_slot,
                                                      CachedWalk& walk,
                                                      Sink& outer_sink) {
  const AddressCache::Table* const rules = rule_cache.table();
  if (rules == nullptr) [[unlikely]]
    return CachedRule(0);
  const CachedRule frame_record(cfi::CompactRule::FrameRecord(), module_slot);
  const uint64_t stack_end = walk.stack_end;
  CompactFrame frame = walk.frame;
  unspool_method method = walk.method;
  Sink sink = outer_sink;
  CachedRule cached(0);
  while (sink.has_room()) {
    cached = CachedRule(rules->Find(frame.pc));
    sink.Offer(frame, method);
    if (cached == frame_record) {
      if (!cpu::StepByFrameRecord(frame, stack_end)) break;
      method = UNSPOOL_METHOD_FRAME_POINTER;
    } else {
      if (!cached.is_declared_by(module_slot) ||
          !cpu::StepBySize(cached.rule(), frame, stack_end)) [[unlikely]] {
        break;
      }
      method = cached.rule().uses_frame_pointer() ? UNSPOOL_METHOD_FRAME_POINTER
                                                  : UNSPOOL_METHOD_TABLE;
    }
    sink.KeepOffered();
  }
  walk.frame = frame;
  if constexpr (Sink::kNeedsMethod) walk.method = method;
  outer_sink = sink;
  return cached;
}

// Stops when the sink wants no more, after the root, or at a frame that needs
// more than the cache.
template <typename Sink>
[[gnu::always_inline]] inline void WalkCachedFrames(CachedWalk& walk,
                                                    Sink& sink) {
  ModuleSlot module_slot = kPermanentSlot;
  for (bool may_stall = true;; may_stall = false) {
    const uint64_t start = walk.frame.sp;
    const CachedRule cached = WalkFramesOf(module_slot, walk, sink);
    if (!sink.has_room() || cached.is_inferred()) return;
    if (cached.module_slot() == module_slot) {
      walk.reached_root = cached.rule() == cfi::CompactRule::Root();
      if (walk.reached_root) sink.KeepOffered();
      return;
    }
    // A second change of module slot at one frame: the entry is being
    // rewritten.
    if (walk.frame.sp == start && !may_stall) return;
    module_slot = cached.module_slot();
    if (!walk.CheckSlot(module_slot, walk.frame.pc - 1)) return;
  }
}

// Returns the end of the frames that it stored.
template <typename Output>
[[gnu::noinline]] Output WalkByCachedRules(CachedWalk& walk, Output next,
                                           Output end) {
  TraceSink<Output> sink = {next, end};
  WalkCachedFrames(walk, sink);
  return sink.next;
}

// Takes one step, or notes the root, and returns the rule. Returns 0 for a
// frame that needs more than the cache.
inline CachedRule StepByCachedRule(CachedWalk& walk) {
  const uint64_t pc = walk.frame.pc;
  const CachedRule cached(rule_cache.Find(pc));
  const cfi::CompactRule rule = cached.rule();
  if (cached.is_inferred() || (cached.module_slot() != kPermanentSlot &&
                               !(walk.CheckSlot(cached.module_slot(), pc - 1) &&
                                 rule_cache.Find(pc) == cached.bits())))
    return CachedRule(0);
  walk.reached_root = rule == cfi::CompactRule::Root();
  return walk.reached_root || StepDirectly(rule, walk) ? cached : CachedRule(0);
}

inline bool HasCachedStep(CachedWalk walk) {
  return StepByCachedRule(walk) != CachedRule(0);
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_CACHED_WALK_H_
