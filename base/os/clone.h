// Signal-safe, which libc's clone is not under a sanitizer.
#ifndef UNSPOOL_BASE_OS_CLONE_H_
#define UNSPOOL_BASE_OS_CLONE_H_

#include <cstdint>

namespace unspool::cpu {

// The new task calls function(argument) on the stack below `top`, and exits
// with its result. With CLONE_VFORK, `top` may be null for the caller's own
// stack. Returns the task's ID, or -errno.
extern "C" int64_t UnspoolClone(uint64_t flags, void* top,
                                int (*function)(void*), void* argument);

}  // namespace unspool::cpu

#endif  // UNSPOOL_BASE_OS_CLONE_H_
