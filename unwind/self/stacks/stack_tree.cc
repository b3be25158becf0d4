#include "unwind/self/stacks/stack_tree.h"

#include <bit>

#include "base/hash.h"

namespace unspool {

StackTree::Id StackTree::Intern(Id caller, Frame frame) {
  uint64_t turns = HashWords({frame.pc, frame.module_id});
  std::atomic<Id>* link = &nodes_[caller].first_callee;
  Id added = kNone;
  // Each turn moves to another node, and no node is met twice.
  while (true) {
    // Pairs with the swap below.
    Id found = link->load(std::memory_order_acquire);
    if (found == kNone && added == kNone) {
      // Looking first keeps the count from wrapping round.
      if (last_id_.load(std::memory_order_relaxed) >= kCapacity ||
          (added = last_id_.fetch_add(1, std::memory_order_relaxed) + 1) >=
              kCapacity)
        return kNone;
      nodes_[added].frame = frame;
      nodes_[added].caller = caller;
      nodes_[added].is_written.store(true, std::memory_order_release);
    }
    if (found == kNone &&
        link->compare_exchange_strong(found, added, std::memory_order_acq_rel))
      return added;
    if (nodes_[found].frame == frame) return found;
    link = &nodes_[found].siblings[turns % 2];
    turns = std::rotr(turns, 1);
  }
}

}  // namespace unspool
