// Stands in front of operator new and operator delete. Those of the C++ runtime
// call malloc and free, and are only forwarded. Those of jemalloc and tcmalloc
// do not.
#include "interpose/heap/accounting.h"

namespace unspool::heap {
namespace {

// Set before the first such block is given out.
constinit std::atomic<bool> has_direct_operator = false;

// The first call shows which kind an operator is.
[[gnu::noinline]] uint64_t NewFirstTime(uint64_t size, uint64_t b, uint64_t c,
                                        Next& next) {
  const Function function = next.Find();
  own.countdown = {};
  own.last_block = 0;
  const uint64_t block = function(size, b, c);
  if (block == 0) return 0;
  // One in another module may call the program's own operator new.
  if (block == own.last_block || table.recorder == nullptr ||
      !table.recorder->are_in_one_module(
          reinterpret_cast<uint64_t>(function),
          reinterpret_cast<uint64_t>(next_malloc.Find()))) {
    next.route = Next::kThroughHook;
    return block;
  }
  has_direct_operator = true;
  next.route = Next::kDirect;
  return own.countdown.Passes(size) ? block : Record(block, size);
}

uint64_t New(Next& next, uint64_t size, uint64_t b, uint64_t c) {
  // Pairs with the stores above, which come after that of the function.
  switch (next.route.load(std::memory_order_acquire)) {
    case Next::kThroughHook:
      return next.IfFound()(size, b, c);
    case Next::kDirect:
      return Allocate(next, size, size, b, c);
    default:
      return NewFirstTime(size, b, c, next);
  }
}

uint64_t Delete(Next& next, uint64_t block, uint64_t b, uint64_t c) {
  const Function function = next.IfFound();
  if (function != nullptr &&
      !has_direct_operator.load(std::memory_order_relaxed))
    return function(block, b, c);
  return Free(next, block, b, c);
}

}  // namespace

#define UNSPOOL_OPERATOR_HOOK(body, symbol)                       \
  UNSPOOL_HEAP_HOOK(symbol, uint64_t a, uint64_t b, uint64_t c) { \
    return body(next_##symbol, a, b, c);                          \
  }

// For one object and for an array. `rest` is the mangling of the parameters
// after the first.
#define UNSPOOL_NEW_HOOKS(rest)           \
  UNSPOOL_OPERATOR_HOOK(New, _Znwm##rest) \
  UNSPOOL_OPERATOR_HOOK(New, _Znam##rest)
#define UNSPOOL_DELETE_HOOKS(rest)            \
  UNSPOOL_OPERATOR_HOOK(Delete, _ZdlPv##rest) \
  UNSPOOL_OPERATOR_HOOK(Delete, _ZdaPv##rest)

UNSPOOL_NEW_HOOKS()
UNSPOOL_NEW_HOOKS(RKSt9nothrow_t)
UNSPOOL_NEW_HOOKS(St11align_val_t)
UNSPOOL_NEW_HOOKS(St11align_val_tRKSt9nothrow_t)
UNSPOOL_DELETE_HOOKS()
UNSPOOL_DELETE_HOOKS(m)
UNSPOOL_DELETE_HOOKS(RKSt9nothrow_t)
UNSPOOL_DELETE_HOOKS(St11align_val_t)
UNSPOOL_DELETE_HOOKS(mSt11align_val_t)
UNSPOOL_DELETE_HOOKS(St11align_val_tRKSt9nothrow_t)

}  // namespace unspool::heap
