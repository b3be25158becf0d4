// What a thread's last walk read from the stack. Signal-safe.
//
// Successive captures share most of their outer frames. A walk is a chain of
// loads that wait for each other, but the loads that retrace an old walk are
// independent. If every word that it depended on still holds the same, and no
// rule has changed, walking again would give the same frames.
//
// Retracing goes outwards and stops at the first difference, so it loads only
// what a new walk would. Any other old slot may by now lie in a guard page.
#ifndef UNSPOOL_UNWIND_LAST_WALK_H_
#define UNSPOOL_UNWIND_LAST_WALK_H_

#include <unspool/unspool.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>

#include "base/checked_memory.h"
#include "unwind/cached_walk.h"

namespace unspool {

// All zeroes is a valid, empty one.
class LastWalk {
 public:
  // Of a deeper stack, the outermost frames are kept.
  static constexpr size_t kCapacity = 256;

  size_t room() const { return kCapacity - size_; }
  void Clear() { size_ = 0; }

  // Quick, and so leaves fp to Retrace.
  bool MayHold(const CompactFrame& at) const {
    const size_t index = IndexFor(at.sp);
    const Frame& frame = frames_[index];
    return ((frame.sp ^ at.sp) | (frame.pc ^ at.pc) | (index < room())) == 0;
  }

  // Finishes a walk whose frame MayHold, and returns the end of the frames that
  // it stored. That frame is then the innermost. If the stack has changed,
  // returns null and forgets the frame. `may_use(owner, address)` judges a
  // library's rules.
  template <typename Element, typename Judge>
  Element* Retrace(CachedWalk& walk, Element* next, Element* end,
                   Judge may_use);

  // Starts over from the root, or from a frame that the walk had no room for.
  void StartAt(const CompactFrame& outermost, CachedRule rule) {
    ends_at_root_ = rule.rule() == cfi::CompactRule::Root();
    size_ = 0;
    Push({.sp = outermost.sp,
          .pc = outermost.pc,
          .owner = rule.owner(),
          .way = Way::kNone});
  }

  // Adds the frame that `rule` leads from to the innermost one. Requires room.
  void AddCallee(const CompactFrame& callee, CachedRule rule);

 private:
  // Which words of a frame the rest of the walk depends on.
  enum class Way : uint8_t {
    kNone,
    kReturnAddress,
    // The two that fp points to.
    kFrameRecord,
    kReturnAddressAndFp,
  };

  struct Frame {
    uint64_t sp = 0;
    uint64_t pc = 0;
    // 0 unless the way outwards depends on it. In code with no frame pointers
    // it is as any other register, and seldom the same twice.
    uint64_t needed_fp = 0;
    SavedSlots slots = {};
    Owner owner = kPermanentOwner;
    // The next frame out that differs in way or owner.
    uint8_t run_end = 0;
    Way way = Way::kNone;
    bool uses_frame_pointer = false;
  };

  uint8_t IndexFor(uint64_t sp) const {
    return index_by_sp_[sp / 16 % std::size(index_by_sp_)];
  }

  void Push(const Frame& frame) {
    const size_t index = kCapacity - ++size_;
    frames_[index] = frame;
    index_by_sp_[frame.sp / 16 % std::size(index_by_sp_)] = index;
  }

  // Stores frames up to `end`, or to one whose way out has changed, and returns
  // where it stopped.
  template <Way kWay, typename Element>
  [[gnu::always_inline]] static const Frame* RetraceRun(const Frame* frame,
                                                        const Frame* end,
                                                        unspool_method& method,
                                                        Element*& next) {
    uint64_t pc = frame->pc;
    uint64_t fp = frame->needed_fp;
#pragma GCC unroll 4
    for (; frame != end; ++frame, ++next) {
      Store(next, {pc, frame->sp, 0}, method);
      const SavedSlots slots =
          kWay == Way::kFrameRecord ? SavedSlots{fp + 8, fp} : frame->slots;
      pc = frame[1].pc;
      if (cpu::StripPointer(LoadWord(slots.return_address)) != pc) [[unlikely]]
        break;
      if constexpr (kWay != Way::kReturnAddress) {
        fp = frame[1].needed_fp;
        if (LoadWord(slots.fp) != fp) [[unlikely]]
          break;
      }
      method = frame->uses_frame_pointer ? UNSPOOL_METHOD_FRAME_POINTER
                                         : UNSPOOL_METHOD_TABLE;
    }
    return frame;
  }

  size_t size_ = 0;
  bool ends_at_root_ = false;
  // A hint. If it is wrong, the walks meet a frame later.
  uint8_t index_by_sp_[1024] = {};
  // The outermost is last, so that the inner ones can be replaced.
  Frame frames_[kCapacity];
};

template <typename Element, typename Judge>
[[gnu::always_inline]] inline Element* LastWalk::Retrace(CachedWalk& walk,
                                                         Element* next,
                                                         Element* end,
                                                         Judge may_use) {
  const Frame* const first = frames_ + IndexFor(walk.frame.sp);
  const Frame* frame = first;
  const auto fail = [&](const Frame* changed) {
    size_ = std::end(frames_) - changed - 1;
    return nullptr;
  };
  if (frame->needed_fp != 0 && frame->needed_fp != walk.frame.fp)
    return fail(frame);

  const Frame* const stop =
      frame + std::min(std::end(frames_) - 1 - frame, end - next);
  unspool_method method = walk.method;
  while (frame != stop) {
    if (!may_use(frame->owner, frame->pc - 1)) return fail(frame);
    const Frame* const run_end =
        std::min<const Frame*>(frames_ + frame->run_end, stop);
    if (frame->way == Way::kReturnAddress) {
      frame = RetraceRun<Way::kReturnAddress>(frame, run_end, method, next);
    } else if (frame->way == Way::kFrameRecord) {
      frame = RetraceRun<Way::kFrameRecord>(frame, run_end, method, next);
    } else {
      frame =
          RetraceRun<Way::kReturnAddressAndFp>(frame, run_end, method, next);
    }
    if (frame != run_end) return fail(frame);
  }

  if (next == end) {
    walk.frame = {frame->pc, frame->sp, frame->needed_fp};
  } else if (ends_at_root_ && may_use(frame->owner, frame->pc - 1)) {
    Store(next++, {frame->pc, frame->sp, 0}, method);
    walk.reached_root = true;
  } else {
    return fail(frame);
  }
  size_ = std::end(frames_) - first;
  return next;
}

[[gnu::always_inline]] inline void LastWalk::AddCallee(
    const CompactFrame& callee, CachedRule rule) {
  const Frame& caller = frames_[room()];
  Frame frame = {.sp = callee.sp,
                 .pc = callee.pc,
                 .slots = cpu::SlotsOf(rule.rule(), caller.sp),
                 .owner = rule.owner(),
                 .way = Way::kReturnAddress,
                 .uses_frame_pointer = rule.rule().uses_frame_pointer()};
  if (caller.needed_fp != 0) {
    if (frame.slots.fp == 0) {
      frame.needed_fp = caller.needed_fp;
    } else {
      frame.way = frame.uses_frame_pointer && frame.slots.fp == callee.fp
                      ? Way::kFrameRecord
                      : Way::kReturnAddressAndFp;
    }
  }
  if (frame.uses_frame_pointer) frame.needed_fp = callee.fp;
  frame.run_end = frame.way == caller.way && frame.owner == caller.owner
                      ? caller.run_end
                      : room();
  Push(frame);
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_LAST_WALK_H_
