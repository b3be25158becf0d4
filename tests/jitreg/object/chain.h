// A call from C++ through two generated functions and back into C++, in which
// every function writes down its own return address.
#ifndef UNSPOOL_TESTS_JITREG_OBJECT_CHAIN_H_
#define UNSPOOL_TESTS_JITREG_OBJECT_CHAIN_H_

#include <stdint.h>

// Generated code relies on this layout: four words.
struct Chain {
  // The outer function calls this, which calls the next.
  void (*inner)(struct Chain* chain);
  void (*callback)(struct Chain* chain);
  uintptr_t outer_returns_to;
  uintptr_t inner_returns_to;
};

#endif  // UNSPOOL_TESTS_JITREG_OBJECT_CHAIN_H_
