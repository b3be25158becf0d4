// Walks by the cache until it meets the thread's last walk, and retraces the
// rest of that. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_WARM_WALK_H_
#define UNSPOOL_UNWIND_SELF_WARM_WALK_H_

#include <algorithm>

#include "unwind/self/cached_walk.h"
#include "unwind/self/remembered_walk.h"

namespace unspool {

// A sink that also notes each frame, and stops where the last walk has been.
template <typename Output>
struct NotingSink {
  static constexpr bool kNeedsMethod = TraceSink<Output>::kNeedsMethod;

  bool Wants(const CompactFrame& frame) const {
    return trace.Wants(frame) && !memory->last_walk.MayHold(frame);
  }

  void Offer(const CompactFrame& frame, unspool_method method,
             CachedRule rule) {
    trace.Offer(frame, method, rule);
    noted(count) = {frame, rule.bits()};
  }

  void KeepOffered() {
    trace.KeepOffered();
    ++count;
  }

  RememberedWalk::NewFrame& noted(size_t number) const {
    return memory->new_frames[number % LastWalk::kCapacity];
  }

  TraceSink<Output> trace;
  RememberedWalk* memory;
  size_t count = 0;
};

template <typename Element>
[[gnu::always_inline]] inline Element* Retrace(RememberedWalk& memory,
                                               CachedWalk& walk, Element* next,
                                               Element* end) {
  return memory.last_walk.Retrace(
      walk, next, end, [&](ModuleSlot module_slot, uint64_t address) {
        // A module slot may have been given to another library.
        return module_slot == kPermanentSlot ||
               (walk.CheckSlot(module_slot, address) &&
                memory.has_current_rules());
      });
}

// Walks until it meets the last walk, and then adds its frames to that.
template <typename Element>
[[gnu::always_inline]] inline Element* WalkAndRemember(RememberedWalk& memory,
                                                       CachedWalk& walk,
                                                       Element* next,
                                                       Element* end) {
  LastWalk& last = memory.last_walk;
  NotingSink<Element*> sink = {{next, end}, &memory};
  // The loop ends because each failed Retrace drops a frame from the last walk.
  for (next = nullptr; next == nullptr;) {
    WalkCachedFrames(walk, sink);
    if (walk.reached_root || !last.MayHold(walk.frame)) break;
    next = Retrace(memory, walk, sink.trace.next, end);
  }

  if (next == nullptr) {
    next = sink.trace.next;
    if (walk.reached_root) {
      last.StartAt(walk.frame,
                   CachedRule(sink.noted(--sink.count).cached_rule));
    } else if (next == end) {
      last.StartAt(walk.frame, CachedRule(0));
    } else {
      memory.ReturnUnused();
      return next;
    }
  }
  // A frame that was offered but not kept may have overwritten the ring's
  // oldest entry. There is never room for a whole ring, so that one is not
  // read.
  const size_t added = std::min(sink.count, last.room());
  for (size_t i = 1; i <= added; ++i) {
    const RememberedWalk::NewFrame& noted = sink.noted(sink.count - i);
    last.AddCallee(noted.frame, CachedRule(noted.cached_rule));
  }
  memory.Return(next - sink.trace.next, added);
  return next;
}

template <typename Element>
[[gnu::always_inline]] inline Element* WalkWithoutRemembering(CachedWalk& walk,
                                                              Element* next,
                                                              Element* end) {
  TraceSink<Element*> sink = {next, end};
  WalkCachedFrames(walk, sink);
  return sink.next;
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_WARM_WALK_H_
