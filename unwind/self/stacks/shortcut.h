// The way from the general walk into the hot loop, and back. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_STACKS_SHORTCUT_H_
#define UNSPOOL_UNWIND_SELF_STACKS_SHORTCUT_H_

#include <utility>

#include "unwind/runtimes/runtime_frames.h"
#include "unwind/runtimes/runtimes.h"
#include "unwind/self/self.h"
#include "unwind/self/stacks/remembered_stacks.h"
#include "unwind/self/thread_stack.h"
#include "unwind/walker.h"

namespace unspool {

// As StepByV8FrameRecord. `anonymous_page` is the last that was found to be in
// no module.
inline bool StepOutOfV8CallSite(CachedWalk& walk, uint64_t& anonymous_page) {
  const CompactFrame frame = walk.frame;
  const uint64_t page = AlignDown(frame.pc, cpu::kMinPageSize);
  // A library may have been loaded where V8 had its code.
  if (!Self().runtimes().v8_module().Contains(frame.pc) &&
      std::exchange(anonymous_page, page) != page &&
      Self().IsInModule(frame.pc))
    return false;
  return frame.fp % 8 == 0 &&
         frame.fp - 8 - frame.sp < cpu::kMaxRuntimeFrameSize &&
         cpu::StepByFrameRecord(walk.frame, walk.stack_end) &&
         cpu::IsV8FrameMark(LoadWord(frame.fp - 8));
}

// Steps through frames that have no CFI, while both a frame and its caller have
// been seen before. Returns the end of the frames that it stored.
template <typename Element>
[[gnu::noinline]] Element* WalkInferredFrames(CachedWalk& walk, Element* next,
                                              Element* end) {
  uint64_t anonymous_page = 0;
  while (next != end) {
    const uint64_t pc = walk.frame.pc;
    const CachedRule cached(rule_cache.Find(pc));
    if (!cached.is_inferred() ||
        !walk.CheckSlot(cached.module_slot(), pc - 1) ||
        rule_cache.Find(pc) != cached.bits())
      break;
    CachedWalk caller = walk.Copy();
    const bool is_in_v8 = cached.is_v8_call_site();
    if (!(is_in_v8 ? StepOutOfV8CallSite(caller, anonymous_page)
                   : StepDirectly(cached.rule(), caller)) ||
        rule_cache.Find(caller.frame.pc) == 0)
      break;
    Store(next++, walk.frame, walk.method);
    caller.method = is_in_v8 ? UNSPOOL_METHOD_RUNTIME : UNSPOOL_METHOD_ANALYSIS;
    walk.Assign(caller);
  }
  return next;
}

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
    // Each turn stores a frame.
    while (!walk.reached_root && (state.options & UNSPOOL_NO_ANALYSIS) == 0) {
      Element* const next = WalkInferredFrames(walk, writer.next, writer.end);
      if (next == writer.next) break;
      writer.next = WalkByCachedRules(walk, next, writer.end);
    }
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

#endif  // UNSPOOL_UNWIND_SELF_STACKS_SHORTCUT_H_
