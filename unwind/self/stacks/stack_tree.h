// Every stack that has been given an ID, as a tree whose root is the outermost
// frame. Signal-safe, and never waits.
//
// Nodes are only added. One is written whole and then linked in by a single
// compare-and-swap, so a writer that never returns costs one node. A node's
// callees form a digital search tree on their hashes, which needs no
// rebalancing and no table that would have to grow.
#ifndef UNSPOOL_UNWIND_SELF_STACKS_STACK_TREE_H_
#define UNSPOOL_UNWIND_SELF_STACKS_STACK_TREE_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "base/memory/lazy_mapping.h"

namespace unspool {

class StackTree {
 public:
  using Id = uint32_t;
  // The caller of every outermost frame, and the result of a failure.
  static constexpr Id kNone = 0;
  static constexpr Id kCapacity = 1 << 21;

  struct Frame {
    uint64_t pc;
    // Tells the code at `pc` from other code that lies there at other times.
    uint64_t code_id;
    // Eight bits for the tree's user.
    uint8_t marks;

    bool operator==(const Frame&) const = default;
  };

  // The stack that is `frame` called from `caller`. kNone if it is new, and the
  // tree is full or cannot grow.
  Id Intern(Id caller, Frame frame);

  // Whether Intern may have returned it.
  bool Has(Id id) const {
    // Pairs with the release in Intern.
    return id < kCapacity && chunks_[id / kChunkSize].IfMapped() != nullptr &&
           NodeOf(id).caller_and_marks.load(std::memory_order_acquire) != 0;
  }
  Frame FrameOf(Id id) const {
    const Node& node = NodeOf(id);
    return {
        node.pc, node.code_id,
        static_cast<uint8_t>(
            node.caller_and_marks.load(std::memory_order_relaxed) / kCapacity)};
  }
  // It is less than `id`.
  Id CallerOf(Id id) const {
    return NodeOf(id).caller_and_marks.load(std::memory_order_relaxed) %
           kCapacity;
  }

 private:
  // Mapped one by one, since address space may be limited or locked.
  static constexpr Id kChunkSize = 1 << 13;
  static constexpr uint32_t kIsWritten = 1U << 31;

  struct Node {
    uint64_t pc;
    uint64_t code_id;
    std::atomic<uint32_t> caller_and_marks;
    std::atomic<Id> first_callee;
    std::atomic<Id> siblings[2];
  };
  static_assert(sizeof(Node) == 32);

  Node& NodeOf(Id id) const {
    return (*chunks_[id / kChunkSize].IfMapped())[id % kChunkSize];
  }
  Id AddNode(Id caller, Frame frame);

  std::atomic<Id> first_root_ = kNone;
  std::atomic<Id> last_id_ = kNone;
  LazyMapping<std::array<Node, kChunkSize>> chunks_[kCapacity / kChunkSize];
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_STACKS_STACK_TREE_H_
