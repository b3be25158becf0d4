#include "unwind/walk_memory.h"

#include <iterator>

namespace unspool {
namespace {

// Only the pages that are used become resident.
constinit WalkMemory memory_pool[64] = {};
std::atomic<uint32_t> memory_turn = 0;

}  // namespace

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local WalkMemory::ThreadState
    WalkMemory::thread_ = {};

// Takes the next place from whoever had it, who moves on in turn. That ends
// once each busy thread has its own. If there are too many, most come to rest.
WalkMemory* WalkMemory::MoveOn(uint64_t stack_end) {
  WalkMemory* const memory =
      &memory_pool[memory_turn.fetch_add(1, std::memory_order_relaxed) %
                   std::size(memory_pool)];
  if (!memory->TryLock()) {
    thread_.walks_to_rest = kRestingWalks;
    return nullptr;
  }
  memory->stack_end_ = stack_end;
  memory->last_walk.Clear();
  return thread_.memory = memory;
}

}  // namespace unspool
