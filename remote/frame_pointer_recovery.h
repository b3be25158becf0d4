// /proc gives only the pc and sp of a thread that waits. If no inner frame has
// saved the frame pointer, the first function that keeps one cannot be left by
// its CFI.
#ifndef UNSPOOL_REMOTE_FRAME_POINTER_RECOVERY_H_
#define UNSPOOL_REMOTE_FRAME_POINTER_RECOVERY_H_

#include "unwind/address_space.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool::remote {

// For such a frame, follows the function from its entry to learn how far the
// frame pointer is from sp, and sets it. That is a guess, since another path
// may call alloca.
bool RecoverFramePointer(AddressSpace& space, StackMemory& stack,
                         WalkFrame& frame);

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_FRAME_POINTER_RECOVERY_H_
