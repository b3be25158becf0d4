// From the hash of a stack to its ID. Signal-safe, and never waits.
//
// Finding an ID in the tree takes a search for each frame. This takes one load.
#ifndef UNSPOOL_UNWIND_SELF_STACKS_STACK_ID_CACHE_H_
#define UNSPOOL_UNWIND_SELF_STACKS_STACK_ID_CACHE_H_

#include <atomic>
#include <cstdint>

#include "unwind/self/stacks/stack_tree.h"

namespace unspool {

// An entry is one word, so it cannot be torn: an ID, and the high bits of the
// hash. With the low bits, which choose the set, 59 bits are compared.
class StackIdCache {
 public:
  StackTree::Id Find(uint64_t hash) const {
    for (const std::atomic<uint64_t>& way : sets_[hash % kSets]) {
      // Pairs with the release in Insert, so that the ID's nodes can be read.
      const uint64_t difference =
          way.load(std::memory_order_acquire) ^ TagOf(hash);
      if (difference < StackTree::kCapacity) return difference;
    }
    return StackTree::kNone;
  }

  void Insert(uint64_t hash, StackTree::Id id) {
    std::atomic<uint64_t>* const set = sets_[hash % kSets];
    for (int way = kWays - 1; way > 0; --way)
      set[way].store(set[way - 1].load(std::memory_order_acquire),
                     std::memory_order_release);
    set[0].store(TagOf(hash) | id, std::memory_order_release);
  }

 private:
  static constexpr uint64_t kSets = 1 << 16;
  static constexpr int kWays = 4;

  static uint64_t TagOf(uint64_t hash) {
    return hash - hash % StackTree::kCapacity;
  }

  alignas(32) std::atomic<uint64_t> sets_[kSets][kWays];
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_STACKS_STACK_ID_CACHE_H_
