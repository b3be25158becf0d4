// Every stack that has been given an ID, as a tree whose root is the outermost
// frame. Signal-safe, and never waits.
//
// Nodes are only added. One is written whole and then linked in by a single
// compare-and-swap, so a writer that never returns costs one node. A node's
// callees form a digital search tree on their hashes, which needs no
// rebalancing and no table that would have to grow.
#ifndef UNSPOOL_UNWIND_SELF_STACKS_STACK_TREE_H_
#define UNSPOOL_UNWIND_SELF_STACKS_STACK_TREE_H_

#include <atomic>
#include <cstdint>

namespace unspool {

class StackTree {
 public:
  using Id = uint32_t;
  // The caller of every outermost frame, and the result of a failure.
  static constexpr Id kNone = 0;
  static constexpr Id kCapacity = 1 << 21;

  struct Frame {
    uint64_t pc;
    uint64_t module_id;

    bool operator==(const Frame&) const = default;
  };

  // The stack that is `frame` called from `caller`. kNone if it is new and the
  // tree is full.
  Id Intern(Id caller, Frame frame);

  // Whether Intern may have returned it.
  bool Has(Id id) const {
    // Pairs with the release in Intern.
    return id < kCapacity &&
           nodes_[id].is_written.load(std::memory_order_acquire);
  }
  Frame FrameOf(Id id) const { return nodes_[id].frame; }
  // It is less than `id`.
  Id CallerOf(Id id) const { return nodes_[id].caller; }

 private:
  struct Node {
    Frame frame;
    Id caller;
    std::atomic<bool> is_written;
    std::atomic<Id> first_callee;
    std::atomic<Id> siblings[2];
  };

  std::atomic<Id> last_id_;
  Node nodes_[kCapacity];
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_STACKS_STACK_TREE_H_
