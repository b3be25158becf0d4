// Walks by remembered stacks, and remembers new ones. Signal-safe.
//
// Threads share a pool of 64 stores, taken by try-lock. A thread goes back to
// the one that it had, and moves only if that is in use. So as many are mapped
// as there have been captures at once. A capture that never returns keeps its
// store for good.
#ifndef UNSPOOL_UNWIND_SELF_STACKS_REMEMBERED_STACKS_H_
#define UNSPOOL_UNWIND_SELF_STACKS_REMEMBERED_STACKS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "unwind/self/stacks/stack_store.h"

namespace unspool {

class RememberedStacks {
 public:
  // Null if no store is free or can be mapped.
  static RememberedStacks* Borrow() {
    RememberedStacks* stacks = last_borrowed_;
    if (stacks == nullptr || !stacks->TryLock()) [[unlikely]] {
      if ((stacks = BorrowAnother()) == nullptr) return nullptr;
    }
    stacks->store_.DropIfStale();
    return stacks;
  }
  // Pairs with the acquire in TryLock.
  void Return() { is_locked_.store(false, std::memory_order_release); }

  // Maps two stores now, since Borrow may not in a sandbox.
  static void Reserve();

  // As WalkCachedFrames, for a stack that the store Suits. Returns the end of
  // the frames that it stored. Requires room for one.
  template <typename Output>
  [[gnu::always_inline]] Output Walk(CachedWalk& walk, Output next,
                                     Output end) {
    if (--walks_to_review_ > 0) [[likely]] {
      CachedWalk trial = walk.Copy();
      const Output start = TakeLead(trial, next, end);
      Output reached = start;
      uint64_t jumps = 0;
      const auto note_jump = [&](StackStore::Position at) {
        if (reached == start) return;
        early_jumps_ += reached - next <= kMaxLead && jumps == 0;
        jumps = jumps * StackStore::kCapacity + at;
      };
      if (FollowRuns(trial, reached, end, note_jump) &&
          (jumps == 0 || !IsWorthJoining(jumps, reached - start))) [[likely]] {
        walk.Assign(trial);
        return reached;
      }
    }
    CachedWalk rest = walk.Copy();
    next = WalkAndRemember(rest, next, end);
    walk.Assign(rest);
    return next;
  }

 private:
  static constexpr int kMaxLead = 8;
  static constexpr int32_t kWalksPerReview = 4096;
  // A longer copy would cost more than the jump to the old run does.
  static constexpr StackStore::Position kMaxCopied = 96;
  // A stack that is made of pieces becomes one run after it has come so often
  // in a row.
  static constexpr uint32_t kRepeatsToJoin = 64;

  bool TryLock() {
    return !is_locked_.exchange(true, std::memory_order_acquire);
  }
  static RememberedStacks* BorrowAnother();

  // The innermost frames, such as those of a malloc hook, are often the same in
  // all stacks and so do not tell which run to follow. A few steps by rules,
  // the lead, are then cheaper than following the wrong run first.
  template <typename Output>
  [[gnu::always_inline]] Output TakeLead(CachedWalk& walk, Output next,
                                         Output end) {
    if (lead_ == 0 || end - next <= lead_) return next;
    TraceSink<Output> sink = {next, next + lead_};
    WalkFramesOf(kPermanentSlot, walk, sink);
    return sink.next;
  }

  // Goes from run to run. Returns whether that has finished the walk.
  template <typename Output, typename Observer>
  [[gnu::always_inline]] bool FollowRuns(CachedWalk& walk, Output& next,
                                         Output end, Observer note_run) {
    while (StackStore::Position at = store_.Find(walk)) {
      note_run(at);
      const StackStore::Exit exit = store_.Follow(at, walk, next, end);
      if (exit == StackStore::Exit::kDone) return true;
      if (exit == StackStore::Exit::kNeedsRule) break;
    }
    return false;
  }

  bool IsWorthJoining(uint64_t jumps, size_t depth) {
    repeats_ = jumps == last_jumps_ ? repeats_ + 1 : 0;
    last_jumps_ = jumps;
    return repeats_ == kRepeatsToJoin && depth < kMaxCopied;
  }

  // Starts again with a walk that no run knows the rest of, that is worth
  // joining, or that has its turn to review.
  template <typename Output>
  [[gnu::noinline]] Output WalkAndRemember(CachedWalk& walk, Output next,
                                           Output end);

  // Walks, and adds one run for it.
  template <typename Output>
  Output Record(CachedWalk& walk, Output next, Output end);

  // Adapts to the last kWalksPerReview walks.
  void Review();

  std::atomic<bool> is_locked_ = false;
  // It stays at 0 or below while the store rests.
  int32_t walks_to_review_ = 0;
  int32_t rest_length_ = 0;
  int lead_ = 0;
  uint32_t reviews_ = 0;
  int32_t misses_ = 0;
  int32_t early_jumps_ = 0;
  uint32_t repeats_ = 0;
  uint64_t last_jumps_ = 0;
  StackStore store_;

  [[gnu::tls_model(
      "initial-exec")]] static constinit thread_local RememberedStacks*
      last_borrowed_;
};

template <typename Output>
Output RememberedStacks::WalkAndRemember(CachedWalk& walk, Output next,
                                         Output end) {
  if (walks_to_review_ <= 0) {
    Review();
    return WalkByCachedRules(walk, next, end);
  }
  next = TakeLead(walk, next, end);
  // Each turn stores a frame, or returns.
  for (bool is_first = true;; is_first = false) {
    const Output before = next;
    CachedWalk ahead = walk;
    Output reached = next;
    const bool is_done = FollowRuns(ahead, reached, end, [](auto) {});
    const bool is_stuck = !is_done && !HasCachedStep(ahead);
    misses_ += is_first && !is_done && !is_stuck;
    if (is_stuck || !is_first || reached - next >= kMaxCopied) {
      walk = ahead;
      next = reached;
      if (is_done || is_stuck) return next;
    }
    next = Record(walk, next, end);
    if (walk.reached_root || next == end || next == before) return next;
  }
}

template <typename Output>
Output RememberedStacks::Record(CachedWalk& walk, Output next, Output end) {
  StackStore::RunWriter run(store_, walk);
  bool needs_rule = false;
  while (!walk.reached_root && next != end && run.room() != 0) {
    StackStore::Position at =
        needs_rule ? StackStore::kNowhere : store_.Find(walk);
    if (const StackStore::Position first = at; first != StackStore::kNowhere) {
      if (run.length() >= kMaxCopied) break;
      const Output limit =
          next + std::min<size_t>(end - next, kMaxCopied - run.length());
      needs_rule =
          store_.Follow(at, walk, next, limit) == StackStore::Exit::kNeedsRule;
      run.AddFollowed(first, at, walk);
      continue;
    }
    const CompactFrame frame = walk.frame;
    const unspool_method method = walk.method;
    const CachedRule rule = StepByCachedRule(walk);
    if (rule == CachedRule(0)) break;
    Store(next, frame, method);
    ++next;
    run.AddStep(frame, rule, walk);
    needs_rule = false;
  }
  run.Finish(walk);
  return next;
}

// The quickest way through frames whose rules are cached, as WalkCachedFrames.
// The walk must be on the thread's own stack.
template <typename Output>
[[gnu::always_inline]] inline Output WalkByCaches(CachedWalk& walk, Output next,
                                                  Output end) {
  RememberedStacks* const stacks =
      StackStore::Suits(walk) ? RememberedStacks::Borrow() : nullptr;
  if (stacks == nullptr) [[unlikely]] {
    CachedWalk copy = walk.Copy();
    next = WalkByCachedRules(copy, next, end);
    walk.Assign(copy);
    return next;
  }
  next = stacks->Walk(walk, next, end);
  stacks->Return();
  return next;
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_STACKS_REMEMBERED_STACKS_H_
