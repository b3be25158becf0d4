// Memory that a child finds zeroed however it was forked. _Fork and a raw clone
// run no pthread_atfork handlers. Signal-safe.
#ifndef UNSPOOL_BASE_MEMORY_WIPED_ON_FORK_H_
#define UNSPOOL_BASE_MEMORY_WIPED_ON_FORK_H_

#include "base/syscall.h"

namespace unspool {

// A zeroed T, or null. Linux before 4.14 does not wipe it, so a fork handler
// should too.
template <typename T>
T* MapWipedOnFork() {
  void* page = MapPages(sizeof(T));
  if (page != nullptr) Syscall(SYS_madvise, page, sizeof(T), MADV_WIPEONFORK);
  return static_cast<T*>(page);
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_WIPED_ON_FORK_H_
