#include "unwind/self/stacks/stack_tree.h"

#include <bit>

#include "base/hash.h"

namespace unspool {

StackTree::Id StackTree::AddNode(Id caller, Frame frame) {
  // Looking first keeps the count from wrapping round, or running on where
  // nothing can be mapped.
  const Id next = last_id_.load(std::memory_order_relaxed) + 1;
  if (next >= kCapacity || chunks_[next / kChunkSize].MapIfAllowed() == nullptr)
    return kNone;
  const Id id = last_id_.fetch_add(1, std::memory_order_relaxed) + 1;
  if (id >= kCapacity || chunks_[id / kChunkSize].MapIfAllowed() == nullptr)
    return kNone;
  Node& node = NodeOf(id);
  node.pc = frame.pc;
  node.code_id = frame.code_id;
  node.caller_and_marks.store(kIsWritten | frame.marks * kCapacity | caller,
                              std::memory_order_release);
  return id;
}

StackTree::Id StackTree::Intern(Id caller, Frame frame) {
  uint64_t turns = HashWords({frame.pc, frame.code_id});
  std::atomic<Id>* link =
      caller != kNone ? &NodeOf(caller).first_callee : &first_root_;
  Id added = kNone;
  // Each turn moves to another node, and no node is met twice.
  while (true) {
    // Pairs with the swap below.
    Id found = link->load(std::memory_order_acquire);
    if (found == kNone) {
      if (added == kNone) added = AddNode(caller, frame);
      if (added == kNone || link->compare_exchange_strong(
                                found, added, std::memory_order_acq_rel))
        return added;
    }
    if (FrameOf(found) == frame) return found;
    link = &NodeOf(found).siblings[turns % 2];
    turns = std::rotr(turns, 1);
  }
}

}  // namespace unspool
