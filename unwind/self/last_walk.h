// What a thread's last walk read from the stack. Signal-safe.
//
// Successive captures share most of their outer frames. A walk is a chain of
// loads that wait for each other, but the loads that retrace an old walk are
// independent. If every word that it depended on still holds the same, and no
// rule has changed, walking again would give the same frames.
//
// Retracing goes outwards and stops at the first difference, so it loads only
// what a new walk would. Any other old slot may by now lie in a guard page.
#ifndef UNSPOOL_UNWIND_SELF_LAST_WALK_H_
#define UNSPOOL_UNWIND_SELF_LAST_WALK_H_

#include <unspool/unspool.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/memory/checked_memory.h"
#include "unwind/self/cached_walk.h"

namespace unspool {

// The outermost frame has the last index, so that the inner ones can be
// replaced.
class LastWalk {
 public:
  // Of a deeper stack, the outermost frames are kept.
  static constexpr size_t kCapacity = 1024;

  size_t room() const { return innermost_; }
  void Clear() { innermost_ = kCapacity; }

  // Whether the last walk had a frame with this sp and pc. To stay quick, it
  // leaves the check of fp to Retrace.
  bool MayHold(const CompactFrame& at) const {
    const size_t index = index_by_sp_[HashOf(at.sp)];
    return ((sps_[index] ^ at.sp) | (pcs_[index] ^ at.pc)) == 0 &&
           index >= innermost_;
  }

  // Finishes a walk whose frame MayHold, and returns the end of the frames that
  // it stored. That frame is then the innermost. If the stack has changed,
  // returns null and forgets the frame. `may_use(module_slot, address)` says
  // whether a library's rules are still valid.
  template <typename Element, typename Judge>
  Element* Retrace(CachedWalk& walk, Element* next, Element* end,
                   Judge may_use);

  // Starts over from the root, or from a frame that the walk had no room for.
  void StartAt(const CompactFrame& outermost, CachedRule rule) {
    Clear();
    const bool is_root = rule.rule() == cfi::CompactRule::Root();
    Push(outermost, 0,
         {rule.module_slot(), 0, is_root ? StepKind::kRoot : StepKind::kUnknown,
          false});
  }

  // Adds `callee` as the new innermost frame. `rule` steps from it to the
  // previous innermost one. Requires room() > 0.
  void AddCallee(const CompactFrame& callee, CachedRule rule);

 private:
  // Which words of a frame the rest of the walk depends on.
  enum class StepKind : uint8_t {
    kReturnAddress,
    // The two that fp points to.
    kFrameRecord,
    kReturnAddressAndFp,
    // For the outermost frame.
    kRoot,
    kUnknown,
  };

  struct Step {
    ModuleSlot module_slot;
    // The next frame out that differs in kind or module slot.
    uint16_t run_end;
    StepKind kind;
    bool uses_frame_pointer;
  };

  static constexpr size_t kHashCount = 1024;
  static size_t HashOf(uint64_t sp) { return sp / 16 % kHashCount; }

  void Push(const CompactFrame& frame, uint64_t needed_fp, Step step) {
    const size_t index = --innermost_;
    pcs_[index] = frame.pc;
    sps_[index] = frame.sp;
    needed_fps_[index] = needed_fp;
    steps_[index] = step;
    index_by_sp_[HashOf(frame.sp)] = index;
  }

  unspool_method MethodOutOf(size_t index) const {
    return steps_[index].uses_frame_pointer ? UNSPOOL_METHOD_FRAME_POINTER
                                            : UNSPOOL_METHOD_TABLE;
  }

  // Whether a frame still leads to the next one, which it stores.
  template <StepKind kKind, typename Element>
  [[gnu::always_inline]] bool LeadsOn(size_t index, uint64_t& fp,
                                      Element* out) const {
    const uint64_t pc = pcs_[index + 1];
    const bool is_record = kKind == StepKind::kFrameRecord;
    if (cpu::StripPointer(LoadWord(is_record ? fp + 8 : pc_slots_[index])) !=
        pc) [[unlikely]]
      return false;
    if constexpr (kKind != StepKind::kReturnAddress) {
      const uint64_t slot = is_record ? fp : fp_slots_[index];
      fp = needed_fps_[index + 1];
      if (LoadWord(slot) != fp) [[unlikely]]
        return false;
    }
    Store(out, {pc, sps_[index + 1], 0}, MethodOutOf(index));
    return true;
  }

  // Returns `end`, or the first frame that no longer leads on.
  template <StepKind kKind, typename Element>
  [[gnu::always_inline]] size_t RetraceRun(size_t index, size_t end,
                                           Element* out) const {
    uint64_t fp = needed_fps_[index];
    // Unrolled by hand, since GCC would keep count of each step for its exit.
    for (const size_t fours_end = end - (end - index) % 4; index != fours_end;
         index += 4, out += 4) {
      if (!(LeadsOn<kKind>(index, fp, out) &&
            LeadsOn<kKind>(index + 1, fp, out + 1) &&
            LeadsOn<kKind>(index + 2, fp, out + 2) &&
            LeadsOn<kKind>(index + 3, fp, out + 3))) [[unlikely]] {
        fp = needed_fps_[index];
        break;
      }
      // Without this barrier, GCC would keep several more pointers in
      // registers.
      asm("" : "+r"(index), "+r"(out));
    }
    for (; index != end && LeadsOn<kKind>(index, fp, out); ++index, ++out)
      asm("" : "+r"(index), "+r"(out));
    return index;
  }

  // As RetraceRun. All frames from `index` to `end` must have the same
  // StepKind.
  template <typename Element>
  [[gnu::always_inline]] size_t RetraceAnyRun(size_t index, size_t end,
                                              Element* out) const {
    const StepKind kind = steps_[index].kind;
    if (kind == StepKind::kReturnAddress)
      return RetraceRun<StepKind::kReturnAddress>(index, end, out);
    if (kind == StepKind::kFrameRecord)
      return RetraceRun<StepKind::kFrameRecord>(index, end, out);
    return RetraceRun<StepKind::kReturnAddressAndFp>(index, end, out);
  }

  // Clear comes before any use.
  size_t innermost_ = 0;
  // Only a hint. If it is wrong, a new walk joins the last one a frame later.
  uint16_t index_by_sp_[kHashCount] = {};
  uint64_t pcs_[kCapacity] = {};
  uint64_t sps_[kCapacity] = {};
  // Each frame's fp, or 0 if no step further out depends on it. In code without
  // frame pointers, fp is an ordinary register and seldom has the same value
  // twice.
  uint64_t needed_fps_[kCapacity] = {};
  // The addresses where each frame has saved its caller's pc and fp.
  uint64_t pc_slots_[kCapacity] = {};
  uint64_t fp_slots_[kCapacity] = {};
  Step steps_[kCapacity] = {};
};

template <typename Element, typename Judge>
[[gnu::always_inline]] inline Element* LastWalk::Retrace(CachedWalk& walk,
                                                         Element* next,
                                                         Element* end,
                                                         Judge may_use) {
  const size_t first = index_by_sp_[HashOf(walk.frame.sp)];
  size_t index = first;
  const auto fail = [&] {
    innermost_ = index + 1;
    return nullptr;
  };
  const auto is_usable = [&] {
    return may_use(steps_[index].module_slot, pcs_[index] - 1);
  };
  if (needed_fps_[first] != 0 && needed_fps_[first] != walk.frame.fp)
    return fail();
  innermost_ = first;
  if (next == end) return next;

  Store(next, walk.frame, walk.method);
  const size_t last = std::min<size_t>(kCapacity, first + (end - next)) - 1;
  while (index != last) {
    if (!is_usable()) [[unlikely]]
      return fail();
    const size_t run_end = std::min<size_t>(steps_[index].run_end, last);
    index = RetraceAnyRun(index, run_end, next + (index + 1 - first));
    if (index != run_end) return fail();
  }
  if (steps_[last].kind == StepKind::kUnknown || !is_usable()) [[unlikely]]
    return fail();
  if (steps_[last].kind == StepKind::kRoot) {
    walk.reached_root = true;
  } else {
    // A walk looks one frame beyond those that it has room for.
    if (Element unwanted; RetraceAnyRun(last, last + 1, &unwanted) == last)
      return fail();
    walk.frame = {pcs_[last + 1], sps_[last + 1], needed_fps_[last + 1]};
    walk.method = MethodOutOf(last);
  }
  return next + (last + 1 - first);
}

[[gnu::always_inline]] inline void LastWalk::AddCallee(
    const CompactFrame& callee, CachedRule rule) {
  const size_t caller = innermost_;
  const SavedSlots slots = cpu::SlotsOf(rule.rule(), sps_[caller]);
  pc_slots_[caller - 1] = slots.return_address;
  Step step = {rule.module_slot(), static_cast<uint16_t>(caller),
               StepKind::kReturnAddress, rule.rule().uses_frame_pointer()};
  uint64_t needed_fp = needed_fps_[caller];
  if (needed_fp != 0 && slots.fp != 0) {
    step.kind = step.uses_frame_pointer && slots.fp == callee.fp
                    ? StepKind::kFrameRecord
                    : StepKind::kReturnAddressAndFp;
    fp_slots_[caller - 1] = slots.fp;
    needed_fp = 0;
  }
  if (step.kind == steps_[caller].kind &&
      step.module_slot == steps_[caller].module_slot)
    step.run_end = steps_[caller].run_end;
  Push(callee, step.uses_frame_pointer ? callee.fp : needed_fp, step);
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_LAST_WALK_H_
