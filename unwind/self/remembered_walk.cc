#include "unwind/self/remembered_walk.h"

#include <iterator>

#include "base/memory/lazy_mapping.h"

namespace unspool {
namespace {

constinit LazyMapping<RememberedWalk> memory_pool[64];
std::atomic<uint32_t> memory_turn = 0;
constexpr uint32_t kReservedBuffers = 8;

}  // namespace

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local RememberedWalk::ThreadState
    RememberedWalk::thread_ = {};

void RememberedWalk::Reserve() {
  for (uint32_t i = 0; i < kReservedBuffers; ++i) memory_pool[i].Map();
}

// Takes the next buffer from whichever thread had it, and that thread then does
// the same. This settles once each busy thread has its own. With more threads
// than buffers, most find nothing to reuse, and stop remembering for a while.
RememberedWalk* RememberedWalk::MoveOn(uint64_t stack_end) {
  const uint32_t turn = memory_turn.fetch_add(1, std::memory_order_relaxed);
  RememberedWalk* memory =
      memory_pool[turn % std::size(memory_pool)].MapIfAllowed();
  if (memory == nullptr)
    memory = memory_pool[turn % kReservedBuffers].IfMapped();
  if (memory == nullptr || !memory->TryLock()) {
    thread_.walks_to_rest = kRestingWalks;
    return nullptr;
  }
  memory->stack_end_ = stack_end;
  memory->last_walk.Clear();
  return thread_.memory = memory;
}

}  // namespace unspool
