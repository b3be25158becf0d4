// What the hooks of the allocator share. Only `unspool record -e heap` loads
// them, in front of all other libraries. They have no imports but dlsym and
// errno, and where no recorder starts they only forward.
#ifndef UNSPOOL_INTERPOSE_HEAP_ACCOUNTING_H_
#define UNSPOOL_INTERPOSE_HEAP_ACCOUNTING_H_

#include <atomic>
#include <cstdint>

#include "profile/heap/hook_table.h"

namespace unspool::heap {

// The allocator's own function. No hook has more than three arguments, and all
// are words.
using Function = uint64_t (*)(uint64_t, uint64_t, uint64_t);

struct alignas(32) Next {
  // Null until it has been looked up.
  Function IfFound() const { return function.load(std::memory_order_relaxed); }
  // It takes the loader's lock, unless the table's `bind` has run.
  Function Find();

  const char* name;
  // Neither orders other data.
  std::atomic<Function> function = nullptr;
  // For an operator new: whether it gets its blocks through another hook.
  enum Route : uint8_t { kUnknown, kThroughHook, kDirect };
  std::atomic<Route> route = kUnknown;
};

struct AllocatingThread {
  profile::ByteCountdown countdown;
  // The last block that did not pass the countdown.
  uint64_t last_block;
  bool is_in_dlsym;
};

#pragma GCC visibility push(hidden)
[[gnu::tls_model(
    "initial-exec")]] extern constinit thread_local AllocatingThread own;
extern constinit Next next_malloc;
extern constinit profile::BlockFilter filter;
extern constinit profile::HeapHookTable table;
#pragma GCC visibility pop

inline bool IsUnsampled(uint64_t size) {
  return table.recorder == nullptr || own.countdown.Passes(size);
}

// For a block that has not passed the countdown. Returns it.
inline uint64_t Record(uint64_t block, uint64_t size) {
  own.last_block = block;
  if (table.recorder != nullptr)
    table.recorder->allocated(block, size, own.countdown);
  return block;
}

bool IsReached();
uint64_t AllocateSlowly(uint64_t a, uint64_t b, uint64_t c, uint64_t size,
                        Next& next);
uint64_t FreeSlowly(uint64_t block, uint64_t b, uint64_t c, Next& next);

// Mostly these two end in a jump, and leave no frame.
inline uint64_t Allocate(Next& next, uint64_t size, uint64_t a, uint64_t b = 0,
                         uint64_t c = 0) {
  const Function function = next.IfFound();
  if (function != nullptr && own.countdown.Passes(size)) [[likely]]
    return function(a, b, c);
  return AllocateSlowly(a, b, c, size, next);
}

inline uint64_t Free(Next& next, uint64_t block, uint64_t b = 0,
                     uint64_t c = 0) {
  const Function function = next.IfFound();
  if (function != nullptr && !filter.MayHave(block)) [[likely]]
    return function(block, b, c);
  return FreeSlowly(block, b, c, next);
}

}  // namespace unspool::heap

// Defines the function that has this symbol, and next_SYMBOL.
#define UNSPOOL_HEAP_HOOK(symbol, ...)                                    \
  [[gnu::section("unspool_heap_hooks"),                                   \
    gnu::used]] constinit Next next_##symbol = {#symbol};                 \
  [[gnu::visibility("default")]] uint64_t hook_##symbol(__VA_ARGS__) asm( \
      #symbol);                                                           \
  uint64_t hook_##symbol(__VA_ARGS__)

#endif  // UNSPOOL_INTERPOSE_HEAP_ACCOUNTING_H_
