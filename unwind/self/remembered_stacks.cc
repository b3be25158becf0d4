#include "unwind/self/remembered_stacks.h"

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
