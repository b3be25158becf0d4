// This process, as an address space. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_SELF_H_
#define UNSPOOL_UNWIND_SELF_SELF_H_

#include <cstdint>

#include "unwind/address_space.h"
#include "unwind/context.h"
#include "unwind/self/loaded_module.h"
#include "unwind/self/thread_stack.h"
#include "unwind/stack_memory.h"

namespace unspool {

AddressSpace& Self();

// Only a context that the kernel has made is sure to be of live frames.
inline Pinned PinningOf(const ucontext_t& context) {
  return cpu::IsInSignalFrame(context) ? PinningOfLiveFrames() : Pinned::kNo;
}

// A context that a signal, getcontext or swapcontext has saved.
void LoadOwnContext(const ucontext_t& context, WalkFrame* frame);

// `capture_sp` is any live address on the stack that the capture runs on.
inline StackMemory OwnStackMemory(const void* capture_sp) {
  return {ThreadStack::Proven(), ThreadStack::ProveDownTo,
          reinterpret_cast<uint64_t>(capture_sp)};
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_SELF_H_
