// Stands for generated code. It needs no relocation, so it runs wherever it is
// copied to.
#include "tests/jitreg/object/chain.h"

#define LINK(name, size, slot, next)                      \
  void name(struct Chain* chain) {                        \
    volatile char locals[size];                           \
    locals[0] = 0;                                        \
    chain->slot = (uintptr_t)__builtin_return_address(0); \
    chain->next(chain);                                   \
    locals[1] = locals[0];                                \
  }

#ifndef FRAME_SIZE
#define FRAME_SIZE 40
#endif

// clang-format off
LINK(Outer, FRAME_SIZE, outer_returns_to, inner)

// Fill0000 to Fill3333, in base 4.
#ifdef MANY_FUNCTIONS
#define FILL1(n) LINK(n, 16 * (1 + __COUNTER__ % 7), inner_returns_to, callback)
#define FILL4(n) FILL1(n##0) FILL1(n##1) FILL1(n##2) FILL1(n##3)
#define FILL16(n) FILL4(n##0) FILL4(n##1) FILL4(n##2) FILL4(n##3)
#define FILL64(n) FILL16(n##0) FILL16(n##1) FILL16(n##2) FILL16(n##3)
FILL64(Fill0)
FILL64(Fill1)
FILL64(Fill2)
FILL64(Fill3)
#endif

LINK(Inner, FRAME_SIZE + 16, inner_returns_to, callback)
// clang-format on

// GCC describes this frame with DWARF expressions.
void Realigned(struct Chain* chain) {
  _Alignas(64) volatile char aligned[64];
  volatile char* sized = __builtin_alloca(1 + chain->outer_returns_to % 64);
  aligned[0] = sized[0] = 0;
  chain->inner_returns_to = (uintptr_t)__builtin_return_address(0);
  chain->callback(chain);
  aligned[1] = aligned[0];
}
