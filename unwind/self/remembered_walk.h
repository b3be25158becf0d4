// Lends each thread a buffer for its last walk. Signal-safe.
//
// A buffer is too large to be thread-local in a library that can be dlopen'ed,
// and unspool is not told when a thread ends. So threads share a pool of 64
// buffers, taken by try-lock. A capture that interrupts another takes a
// different one, and a capture that never returns keeps its buffer for good.
// Each is mapped when it is first lent.
#ifndef UNSPOOL_UNWIND_SELF_REMEMBERED_WALK_H_
#define UNSPOOL_UNWIND_SELF_REMEMBERED_WALK_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "unwind/self/last_walk.h"
#include "unwind/self/rule_cache.h"

namespace unspool {

class RememberedWalk {
 public:
  struct NewFrame {
    CompactFrame frame;
    uint32_t cached_rule;
  };

  // Null if no buffer is free, or if recent walks have had little in common.
  // The buffer is cleared unless its walk was of the stack that ends at
  // `stack_end`, and no cached rule has changed since.
  static RememberedWalk* Borrow(uint64_t stack_end) {
    if (thread_.walks_to_rest != 0) {
      --thread_.walks_to_rest;
      return nullptr;
    }
    RememberedWalk* memory = thread_.memory;
    if (memory == nullptr || !memory->TryLockFor(stack_end)) [[unlikely]] {
      if ((memory = MoveOn(stack_end)) == nullptr) return nullptr;
    }
    if (!memory->has_current_rules()) [[unlikely]] {
      memory->generation_ = rule_cache.generation();
      memory->last_walk.Clear();
    }
    return memory;
  }

  // Maps a few buffers now, since Borrow may not call mmap in a sandbox.
  static void Reserve();

  bool has_current_rules() const {
    return generation_ == rule_cache.generation();
  }

  // Unlocks the buffer. The arguments say how many frames the walk took from
  // the last one, and added to it.
  void Return(int reused, int added) {
    Settle(std::max(
        reused - (added == 0 ? kCostOfRetracing : kCostOfChanging + added),
        -kMaxLoss));
  }

  // For a walk that needs more than the cache. Such walks become rare once the
  // rule cache is warm.
  void ReturnUnused() { Settle(-1); }

  LastWalk last_walk;
  // A ring, for the frames that a walk passes before it meets the last one.
  NewFrame new_frames[LastWalk::kCapacity] = {};

 private:
  friend class RememberedWalkPeer;

  // Costs are in units of one frame: adding a frame costs about what reusing
  // one saves. The fixed costs are mostly mispredicted branches.
  static constexpr int kCostOfRetracing = 4;
  static constexpr int kCostOfChanging = 16;
  static constexpr int kMaxLoss = 8;
  static constexpr int kMaxCredit = 256;
  static constexpr int kMinCredit = -64;
  static constexpr uint32_t kRestingWalks = 256;

  // A signal that comes between a read and a write of these costs only speed.
  struct ThreadState {
    RememberedWalk* memory;
    uint32_t walks_to_rest;
    int credit;
  };

  void Settle(int profit) {
    // Pairs with the acquire in TryLock.
    is_locked_.store(false, std::memory_order_release);
    thread_.credit = std::min(thread_.credit + profit, kMaxCredit);
    if (thread_.credit < kMinCredit) [[unlikely]] {
      // After the rest, this is enough credit for one walk that fills the
      // buffer and one that tries to reuse it.
      thread_.credit = kMinCredit + kMaxLoss;
      thread_.walks_to_rest = kRestingWalks;
    }
  }

  bool TryLock() {
    return !is_locked_.exchange(true, std::memory_order_acquire);
  }

  bool TryLockFor(uint64_t stack_end) {
    if (!TryLock()) return false;
    if (stack_end_ == stack_end) return true;
    is_locked_.store(false, std::memory_order_release);
    return false;
  }

  static RememberedWalk* MoveOn(uint64_t stack_end);

  std::atomic<bool> is_locked_ = false;
  uint64_t stack_end_ = 0;
  uint64_t generation_ = 0;

  [[gnu::tls_model(
      "initial-exec")]] static constinit thread_local ThreadState thread_;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_REMEMBERED_WALK_H_
