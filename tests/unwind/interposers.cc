#include "tests/unwind/interposers.h"

#include <dlfcn.h>

#include <cstddef>

namespace unspool::test {
namespace {

constinit thread_local CallCounts counts;

}  // namespace

CallCounts CountedCalls() { return counts; }

// Defines the symbol `name`. The assembler label avoids a clash with the
// declarations in libc's headers.
// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own.
#define INTERPOSE(counter, Result, name, parameters, arguments)        \
  Result Counted##name parameters asm(#name);                          \
  Result Counted##name parameters {                                    \
    ++counts.counter;                                                  \
    static void* next = nullptr;                                       \
    if (next == nullptr) next = dlsym(RTLD_NEXT, #name);               \
    return reinterpret_cast<decltype(&Counted##name)>(next) arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)

INTERPOSE(allocator, void*, malloc, (size_t a), (a))
INTERPOSE(allocator, void*, calloc, (size_t a, size_t b), (a, b))
INTERPOSE(allocator, void*, realloc, (void* a, size_t b), (a, b))
INTERPOSE(allocator, void*, memalign, (size_t a, size_t b), (a, b))
INTERPOSE(allocator, void*, aligned_alloc, (size_t a, size_t b), (a, b))
INTERPOSE(allocator, int, posix_memalign, (void* a, size_t b, size_t c),
          (a, b, c))
INTERPOSE(allocator, void, free, (void* a), (a))
INTERPOSE(locks, int, pthread_mutex_lock, (void* a), (a))
INTERPOSE(locks, int, pthread_mutex_trylock, (void* a), (a))
INTERPOSE(locks, int, pthread_rwlock_rdlock, (void* a), (a))
INTERPOSE(locks, int, pthread_rwlock_wrlock, (void* a), (a))
INTERPOSE(locks, int, pthread_spin_lock, (void* a), (a))
INTERPOSE(locks, int, pthread_once, (void* a, void* b), (a, b))
INTERPOSE(locks, int, __cxa_guard_acquire, (void* a), (a))
INTERPOSE(locks, int, dl_iterate_phdr, (void* a, void* b), (a, b))

}  // namespace unspool::test
