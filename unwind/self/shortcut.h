// The way from the general walk into the hot loop, and back. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_SHORTCUT_H_
#define UNSPOOL_UNWIND_SELF_SHORTCUT_H_

#include "unwind/self/remembered_stacks.h"
#include "unwind/self/thread_stack.h"
#include "unwind/walker.h"

namespace unspool {

// Moves over all frames that the caches can step through. Returns whether it
// reached the root. `checked_slot` is as in CachedWalk.
//
// A walk from an interrupted pc does not remember stacks. Such stacks seldom
// come again, and in a handler the store is too cold to pay.
template <typename Element>
[[gnu::noinline]] bool TakeCachedShortcut(CursorState& state,
                                          StackMemory& stack_memory,
                                          ModuleSlot& checked_slot,
                                          bool remembers,
                                          TraceWriter<Element>& writer) {
  cfi::Registers& registers = state.frame.registers;
  if (!state.frame.code().is_return_address() ||
      state.tracking != Tracking::kFast || !registers.Has(cpu::kFpRegister)) {
    return false;
  }
  const AddressRange stack = stack_memory.DirectRange(registers.sp());
  if (stack.empty()) return false;

  CachedWalk walk = {.frame = {registers.pc(), registers.sp(),
                               registers.Get(cpu::kFpRegister)},
                     .method = state.frame.method,
                     .stack_end = stack.end,
                     .is_live = state.pinned == Pinned::kYes,
                     .checked_slot = checked_slot};
  if (writer.frames_to_skip > 0) [[unlikely]] {
    TraceSink<int> skipped = {0, writer.frames_to_skip};
    WalkCachedFrames(walk, skipped);
    writer.frames_to_skip -= skipped.next;
  }
  if (writer.frames_to_skip == 0 && !walk.reached_root &&
      writer.next != writer.end) {
    writer.next = remembers && stack.end == ThreadStack::Proven().end
                      ? WalkByCaches(walk, writer.next, writer.end)
                      : WalkByCachedRules(walk, writer.next, writer.end);
  }
  if (walk.reached_root) return true;

  checked_slot = walk.checked_slot;
  if (walk.frame.sp != registers.sp()) {
    registers.ForgetAll();
    registers.Set(cpu::kPcRegister, walk.frame.pc);
    registers.Set(cpu::kSpRegister, walk.frame.sp);
    registers.Set(cpu::kFpRegister, walk.frame.fp);
    // A bare trace keeps no methods, but Enter must see that this pc is a
    // word from the stack.
    state.frame.method =
        TraceSink<Element*>::kNeedsMethod ? walk.method : UNSPOOL_METHOD_TABLE;
  }
  return false;
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_SHORTCUT_H_
