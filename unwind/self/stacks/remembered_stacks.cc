#include "unwind/self/stacks/remembered_stacks.h"

#include "base/memory/lazy_mapping.h"

namespace unspool {
namespace {

constinit LazyMapping<RememberedStacks> stack_stores[64];

// A process that captures only now and then would gain nothing for the memory.
constexpr uint32_t kWalksBeforeMapping = 64;
std::atomic<uint32_t> walks_without_store = 0;

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local RememberedStacks*
    RememberedStacks::last_borrowed_ = nullptr;

void RememberedStacks::Reserve() {
  stack_stores[0].Map();
  stack_stores[1].Map();
}

void RememberedStacks::Review() {
  // Where stacks seldom come again, the store only costs. So it rests for a
  // while, and for longer each time.
  if (walks_to_review_ == 0) {
    rest_length_ = misses_ > kWalksPerReview * 3 / 4
                       ? std::clamp(4 * rest_length_, kWalksPerReview,
                                    64 * kWalksPerReview)
                       : 0;
  }
  if (-walks_to_review_ < rest_length_) return;
  if (early_jumps_ > kWalksPerReview / 4 && lead_ < kMaxLead) ++lead_;
  if (++reviews_ % 256 == 0) lead_ = 0;
  early_jumps_ = misses_ = 0;
  walks_to_review_ = kWalksPerReview;
}

RememberedStacks* RememberedStacks::BorrowAnother() {
  if (stack_stores[0].IfMapped() == nullptr &&
      walks_without_store.fetch_add(1, std::memory_order_relaxed) <
          kWalksBeforeMapping)
    return nullptr;
  for (LazyMapping<RememberedStacks>& mapping : stack_stores) {
    RememberedStacks* const stacks = mapping.MapIfAllowed();
    if (stacks == nullptr) break;
    // Looking first leaves the cache line with the core that is using it.
    if (!stacks->is_locked_.load(std::memory_order_relaxed) &&
        stacks->TryLock())
      return last_borrowed_ = stacks;
  }
  return nullptr;
}

}  // namespace unspool
