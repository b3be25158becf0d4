// Walks by remembered stacks, and remembers new ones. Signal-safe.
//
// Threads share a pool of 64 stores, taken by try-lock. A thread goes back to
// the one that it had, and moves only if that is in use. So as many are mapped
// as there have been captures at once. A capture that never returns keeps its
// store for good.
#ifndef UNSPOOL_UNWIND_SELF_REMEMBERED_STACKS_H_
#define UNSPOOL_UNWIND_SELF_REMEMBERED_STACKS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <iterator>

#include "base/hash.h"
#include "unwind/self/stack_store.h"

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
    if (walks_to_rest_ != 0) [[unlikely]] {
      --walks_to_rest_;
      CachedWalk copy = walk;
      next = WalkByCachedRules(copy, next, end);
      walk = copy;
      return next;
    }
    next = TakeLead(walk, next, end);
    const Start<Output> start = {walk.frame, walk.method, next};
    uint64_t jumps = 0;
    while (StackStore::Position at = store_.Find(walk)) {
      if (next != start.next) {
        early_jumps_ += next - start.next + lead_ <= kMaxLead && jumps == 0;
        jumps = jumps * StackStore::kCapacity + at;
      }
      const StackStore::Exit exit = store_.Follow(at, walk, next, end);
      if (exit == StackStore::Exit::kDone) {
        if (jumps == 0 || !IsWorthJoining(jumps, next - start.next)) [[likely]]
          return next;
        break;
      }
      if (exit == StackStore::Exit::kNeedsRule) break;
    }
    // A copy, so that the walk can stay in registers until here.
    CachedWalk rest = walk;
    next = WalkAndRemember(start, rest, next, end);
    walk = rest;
    return next;
  }

  // If all frames from the walk's to the root can be remembered, returns the
  // stack ID that is cached for them. Where there is none, that becomes `id`.
  [[gnu::always_inline]] uint32_t CachedIdOf(CachedWalk walk, uint32_t id) {
    // The runs that are followed, and how far, determine every frame.
    void* lead[kMaxLead + 1] = {};
    TakeLead(walk, std::begin(lead), std::end(lead));
    uint64_t fingerprint = HashWords({store_.clear_count()});
    for (int i = 0; i < lead_; ++i)
      fingerprint =
          HashWords({fingerprint ^ reinterpret_cast<uint64_t>(lead[i])});
    bool is_first = true;
    for (int count = 0; !walk.reached_root;) {
      StackStore::Position at = store_.Find(walk);
      const uint64_t first = at;
      if (at == StackStore::kNowhere ||
          store_.Follow(at, walk, count, INT32_MAX) ==
              StackStore::Exit::kNeedsRule)
        return id;
      fingerprint = HashWords({fingerprint ^ (first << 32 | at)});
      early_jumps_ +=
          is_first && !walk.reached_root && count + lead_ <= kMaxLead;
      is_first = false;
    }
    // A copy of a library shares its module slot, but not its module ID.
    if (walk.checked_slot != kPermanentSlot) {
      const uint64_t version = LoaderVersion();
      if (version == 0) return id;
      fingerprint = HashWords({fingerprint ^ version});
    }
    KnownId& known = known_ids_[fingerprint % std::size(known_ids_)];
    if (known.fingerprint == fingerprint) return known.id;
    if (id != 0) known = {fingerprint, id};
    return id;
  }

 private:
  static constexpr int kMaxLead = 5;
  static constexpr uint32_t kWalksPerReview = 1024;
  // A longer copy would cost more than the jump to the old run does.
  static constexpr StackStore::Position kMaxCopied = 96;
  // A stack that is made of pieces becomes one run after it has come so often
  // in a row.
  static constexpr uint32_t kRepeatsToJoin = 64;

  struct KnownId {
    uint64_t fingerprint;
    uint32_t id;
  };

  bool TryLock() {
    return !is_locked_.exchange(true, std::memory_order_acquire);
  }
  static RememberedStacks* BorrowAnother();

  template <typename Output>
  struct Start {
    CompactFrame frame;
    unspool_method method;
    Output next;
  };

  // Finishes a walk that no run knows the rest of, or that is worth joining.
  template <typename Output>
  [[gnu::noinline]] Output WalkAndRemember(const Start<Output>& start,
                                           CachedWalk& walk, Output next,
                                           Output end);

  // The innermost frames, such as those of a malloc hook, are often the same in
  // all stacks and so do not tell which run to follow. A few steps by rules,
  // the lead, are then cheaper than following the wrong run first.
  void ReviewLead() {
    if (early_jumps_ > kWalksPerReview / 4 && lead_ < kMaxLead) ++lead_;
    if (walks_ % (kWalksPerReview * 1024) == 0) lead_ = 0;
    early_jumps_ = 0;
  }

  template <typename Output>
  [[gnu::always_inline]] Output TakeLead(CachedWalk& walk, Output next,
                                         Output end) {
    if (++walks_ % kWalksPerReview == 0) [[unlikely]]
      ReviewLead();
    if (lead_ == 0 || end - next <= lead_) return next;
    TraceSink<Output> sink = {next, next + lead_};
    WalkFramesOf(kPermanentSlot, walk, sink);
    return sink.next;
  }

  bool IsWorthJoining(uint64_t jumps, size_t depth) {
    repeats_ = jumps == last_jumps_ ? repeats_ + 1 : 0;
    last_jumps_ = jumps;
    return repeats_ == kRepeatsToJoin && depth < kMaxCopied;
  }

  // Walks, and adds one run for it.
  template <typename Output>
  Output Record(CachedWalk& walk, Output next, Output end);

  // Where stacks seldom come again, the store only costs. So it rests for a
  // while, and for longer each time.
  void NoteMiss() {
    constexpr uint32_t kSampleSize = 4096;
    constexpr uint32_t kMaxRest = 64 * kSampleSize;
    if (++misses_ < kSampleSize) return;
    const bool is_mostly_missing = walks_ - walks_at_sample_ < 2 * kSampleSize;
    last_rest_ = is_mostly_missing
                     ? std::clamp(4 * last_rest_, 4 * kSampleSize, kMaxRest)
                     : 0;
    walks_to_rest_ = last_rest_;
    walks_at_sample_ = walks_;
    misses_ = 0;
  }

  std::atomic<bool> is_locked_ = false;
  uint32_t walks_to_rest_ = 0;
  uint32_t last_rest_ = 0;
  uint32_t misses_ = 0;
  int lead_ = 0;
  uint32_t early_jumps_ = 0;
  uint32_t walks_ = 0;
  uint32_t walks_at_sample_ = 0;
  uint64_t last_jumps_ = 0;
  uint32_t repeats_ = 0;
  StackStore store_;
  KnownId known_ids_[1 << 14] = {};

  [[gnu::tls_model(
      "initial-exec")]] static constinit thread_local RememberedStacks*
      last_borrowed_;
};

template <typename Output>
Output RememberedStacks::WalkAndRemember(const Start<Output>& start,
                                         CachedWalk& walk, Output next,
                                         Output end) {
  if (!walk.reached_root && next != end) {
    if (CachedWalk trial = walk; StepByCachedRule(trial) == CachedRule(0))
      return next;
    NoteMiss();
  }
  if (next - start.next < kMaxCopied) {
    walk.frame = start.frame;
    walk.method = start.method;
    walk.reached_root = false;
    next = start.next;
  }
  // Each turn stores a frame, or returns.
  while (true) {
    const Output before = next;
    next = Record(walk, next, end);
    StackStore::Exit exit = StackStore::Exit::kEndOfRun;
    for (StackStore::Position at = 0;
         !walk.reached_root && next != end &&
         exit != StackStore::Exit::kNeedsRule &&
         (at = store_.Find(walk)) != StackStore::kNowhere;)
      exit = store_.Follow(at, walk, next, end);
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
    Store(next++, frame, method);
    run.AddStep(frame, rule, walk);
    needs_rule = false;
  }
  run.Finish(walk);
  return next;
}

// The quickest way through frames whose rules are cached, as WalkCachedFrames.
// The walk must be on the thread's own stack.
template <typename Element>
[[gnu::always_inline]] inline Element* WalkByCaches(CachedWalk& walk,
                                                    Element* next,
                                                    Element* end) {
  RememberedStacks* const stacks =
      StackStore::Suits(walk) ? RememberedStacks::Borrow() : nullptr;
  if (stacks == nullptr) [[unlikely]]
    return WalkByCachedRules(walk, next, end);
  next = stacks->Walk(walk, next, end);
  stacks->Return();
  return next;
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_REMEMBERED_STACKS_H_
