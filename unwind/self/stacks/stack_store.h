// Stacks that earlier walks have seen. Signal-safe, for one walk at a time.
//
// A walk by rules is a chain of loads that wait for each other. But a frame's
// pc and its distance from the end of the stack nearly always determine the
// frames beyond it, and the loads that confirm such a guess are independent. If
// each word that the old walk depended on is the same, and no rule has changed,
// walking again would give the same frames.
//
// A run is the frames of one walk, innermost first. Following one goes outwards
// and stops at the first difference, so it loads only what a new walk would.
// Any other old slot may by now lie in a guard page. All places are offsets
// from the end of the stack, so that a run serves every thread.
#ifndef UNSPOOL_UNWIND_SELF_STACKS_STACK_STORE_H_
#define UNSPOOL_UNWIND_SELF_STACKS_STACK_STORE_H_

#include <algorithm>
#include <cstdint>

#include "base/hash.h"
#include "base/memory/checked_memory.h"
#include "unwind/self/cached_walk.h"

namespace unspool {

class StackStore {
 public:
  using Position = uint32_t;
  static constexpr Position kNowhere = 0;
  static constexpr Position kCapacity = 1 << 17;
  // A deeper stack is several runs.
  static constexpr Position kMaxRunLength = 255;

  // Why Follow has stopped.
  enum class Exit : uint8_t {
    // At the root, or with the trace full.
    kDone,
    // The stack has another pc there.
    kDiverged,
    kEndOfRun,
    // What is remembered about the frame does not hold: its fp differs, or its
    // library is gone.
    kNeedsRule,
  };

  // Whether offsets can describe that stack.
  static bool Suits(const CachedWalk& walk) {
    return walk.stack_end - walk.frame.sp <= INT32_MAX;
  }

  // Forgets every run, if the cached rules have changed since they were made.
  void DropIfStale() {
    if (!has_current_rules() || end_ == kNowhere) [[unlikely]]
      Clear();
  }

  // A remembered frame with the walk's pc and sp, or kNowhere.
  Position Find(const CachedWalk& walk) const {
    const int32_t sp = OffsetOf(walk.frame.sp, walk);
    const Position at = index_[IndexOf(walk.frame.pc, sp)];
    // Follow would wait for each of these in turn.
    __builtin_prefetch(&fp_slots_[at]);
    for (size_t line = 1; line <= 4; ++line)
      __builtin_prefetch(reinterpret_cast<const char*>(&frames_[at]) +
                         64 * line);
    return at < end_ && frames_[at].pc == walk.frame.pc &&
                   frames_[at].place.sp() == sp
               ? at
               : kNowhere;
  }

  // Stores the walk's frame, which Find has found `at`, and those beyond it for
  // as long as they are the same. Moves `at` and the walk to the first frame
  // that it has not stored, or to the root. Requires room for one.
  template <typename Output>
  [[gnu::always_inline]] Exit Follow(Position& at, CachedWalk& walk,
                                     Output& next, Output end);

  class RunWriter;

 private:
  // How a frame leads to its caller.
  enum class Step : uint8_t { kBySize, kByFramePointer, kRoot, kUnknown };

  struct Frame {
    uint64_t pc;
    cpu::FramePlace place;
    Step step;
    // How many frames from here on have the same step and module slot.
    uint8_t alike;
    uint16_t module_slot;
  };

  static constexpr int kIndexBits = 16;
  // For an fp that is still in its register.
  static constexpr int32_t kNoSlot = INT32_MIN;

  static int32_t OffsetOf(uint64_t address, const CachedWalk& walk) {
    return static_cast<int32_t>(address - walk.stack_end);
  }
  static size_t IndexOf(uint64_t pc, int32_t sp) {
    return (pc + (static_cast<uint64_t>(sp) << 24)) * kGoldenRatio >>
           (64 - kIndexBits);
  }

  bool has_current_rules() const {
    return generation_ == rule_cache.generation();
  }

  void Clear() {
    generation_ = rule_cache.generation();
    // The index can stay, since Find checks what it leads to.
    end_ = kNowhere + 1;
  }

  Position end_ = kNowhere;
  uint64_t generation_ = 0;
  Position index_[1 << kIndexBits] = {};
  alignas(64) Frame frames_[kCapacity] = {};
  // For each frame, where the nearest callee that saved its fp has put it.
  int32_t fp_slots_[kCapacity] = {};
};

// Adds a run, as a walk goes along.
class StackStore::RunWriter {
 public:
  // Clears the store if it is full.
  RunWriter(StackStore& store, const CachedWalk& walk)
      : store_(store), pc_slot_(OffsetOf(walk.frame.sp, walk) - 8) {
    if (store.end_ + kMaxRunLength >= kCapacity) store.Clear();
    start_ = next_ = store.end_;
  }

  Position length() const { return next_ - start_; }
  // One frame is kept back for Finish.
  Position room() const { return kMaxRunLength - 1 - length(); }

  // Adds `frame`, from which `rule` has led to the walk's frame or which is the
  // root.
  void AddStep(const CompactFrame& frame, CachedRule rule,
               const CachedWalk& walk) {
    const Step step = walk.reached_root                  ? Step::kRoot
                      : rule.rule().uses_frame_pointer() ? Step::kByFramePointer
                                                         : Step::kBySize;
    store_.index_[IndexOf(frame.pc, OffsetOf(frame.sp, walk))] = next_;
    Add(frame, step, rule.module_slot(), walk);
    if (walk.reached_root) return;
    const SavedSlots slots = cpu::SlotsOf(rule.rule(), walk.frame.sp);
    pc_slot_ = OffsetOf(slots.return_address, walk);
    if (slots.fp != 0) fp_slot_ = OffsetOf(slots.fp, walk);
  }

  // Adds the frames that Follow has passed, from `first` to `at`.
  void AddFollowed(Position first, Position at, const CachedWalk& walk) {
    const int32_t first_sp = store_.frames_[first].place.sp();
    const auto fp_slot_at = [&](Position position) {
      const int32_t slot = store_.fp_slots_[position];
      return slot >= first_sp ? slot : fp_slot_;
    };
    const Position copy = next_;
    for (Position from = first; from < at + (walk.reached_root ? 1 : 0);
         ++from, ++next_) {
      store_.frames_[next_] = store_.frames_[from];
      store_.fp_slots_[next_] = fp_slot_at(from);
    }
    if (next_ == copy) return;
    store_.frames_[copy].place.pc_slot = pc_slot_;
    pc_slot_ = store_.frames_[at].place.pc_slot;
    fp_slot_ = fp_slot_at(at);
  }

  // Makes it the run that its first frame is found in.
  void Finish(const CachedWalk& walk) {
    if (length() == 0) return;
    if (!walk.reached_root)
      Add(walk.frame, Step::kUnknown, kPermanentSlot, walk);
    Frame* const first = &store_.frames_[start_];
    Frame* frame = first + length() - 1;
    for (frame->alike = 1; frame != first; --frame) {
      const bool is_alike = frame[-1].step == frame->step &&
                            frame[-1].module_slot == frame->module_slot;
      frame[-1].alike = is_alike ? frame->alike + 1 : 1;
    }
    store_.index_[IndexOf(first->pc, first->place.sp())] = start_;
    store_.end_ = next_;
  }

 private:
  void Add(const CompactFrame& frame, Step step, ModuleSlot module_slot,
           const CachedWalk& walk) {
    store_.fp_slots_[next_] = fp_slot_;
    store_.frames_[next_++] = {
        frame.pc,
        cpu::FramePlace::Of(pc_slot_, OffsetOf(frame.sp, walk),
                            OffsetOf(frame.fp, walk)),
        step, 1, static_cast<uint16_t>(module_slot)};
  }

  StackStore& store_;
  Position start_;
  Position next_;
  // Those of the frame that is added next.
  int32_t pc_slot_;
  int32_t fp_slot_ = kNoSlot;
};

template <typename Output>
inline StackStore::Exit StackStore::Follow(Position& at, CachedWalk& walk,
                                           Output& next, Output end) {
  const uint64_t base = walk.stack_end;
  const Frame* frame = &frames_[at];
  uint64_t pc = walk.frame.pc;
  unspool_method method = walk.method;
  // Until the end, the walk stays at the first frame.
  const auto current_fp = [&] {
    const int32_t slot = fp_slots_[frame - frames_];
    // With no branch, since the slot is often not in the CPU's cache yet.
    const uint64_t first_fp = walk.frame.fp;
    const uint64_t is_saved = -uint64_t{slot >= OffsetOf(walk.frame.sp, walk)};
    const uint64_t saved =
        LoadWord(base + (slot & is_saved) + (~is_saved << 3));
    return (saved & is_saved) | (first_fp & ~is_saved);
  };
  // Returns whether the caller is the one that is remembered.
  const auto store_and_step = [&](unspool_method by) {
    Store(next, {pc, base + frame->place.sp(), 0}, method);
    ++next;
    method = by;
    ++frame;
    pc = cpu::StripPointer(LoadWord(base + frame->place.pc_slot));
    return pc == frame->pc;
  };

  Exit exit = Exit::kNeedsRule;
  while (true) {
    // The check may find that the module slot has gone to another library.
    if (frame->module_slot != kPermanentSlot &&
        !(walk.CheckSlot(frame->module_slot, pc - 1) && has_current_rules()))
      break;
    const Frame* const stop =
        frame + std::min<size_t>(frame->alike, end - next);
    if (frame->step == Step::kBySize) [[likely]] {
      while (store_and_step(UNSPOOL_METHOD_TABLE) && frame != stop) {
      }
    } else if (frame->step == Step::kRoot) {
      Store(next, {pc, base + frame->place.sp(), 0}, method);
      ++next;
      walk.reached_root = true;
      at = frame - frames_;
      return Exit::kDone;
    } else if (frame->step == Step::kByFramePointer) {
      bool has_same_fp = true;
      for (uint64_t fp = current_fp();
           (has_same_fp = fp == base + frame->place.fp(frame[1].place)) &&
           store_and_step(UNSPOOL_METHOD_FRAME_POINTER) && frame != stop;) {
        fp = cpu::kCallPushes ? LoadWord(base + frame->place.pc_slot - 8)
                              : current_fp();
      }
      if (!has_same_fp) break;
    } else {
      if (frame != &frames_[at]) exit = Exit::kEndOfRun;
      break;
    }
    if (pc != frame->pc || next == end) [[unlikely]] {
      exit = next == end ? Exit::kDone : Exit::kDiverged;
      break;
    }
  }
  walk.frame = {pc, base + frame->place.sp(), current_fp()};
  walk.method = method;
  at = frame - frames_;
  return exit;
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_STACKS_STACK_STORE_H_
