// The kernel keeps our alternate stack for each thread, so no signal of ours
// takes room on the program's. That one is only noted; see delivery.h.
// Signal-safe.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_ALTERNATE_STACKS_H_
#define UNSPOOL_INTERPOSE_PRELOAD_ALTERNATE_STACKS_H_

#include <csignal>
#include <cstdint>

namespace unspool::preload {

// Does what the system call would, and returns 0 or -errno.
int64_t ChangeAlternateStack(const stack_t* given, stack_t* old);

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_ALTERNATE_STACKS_H_
