// The walk up a stack, in any address space. Signal-safe if the address space
// is.
#ifndef UNSPOOL_UNWIND_WALKER_H_
#define UNSPOOL_UNWIND_WALKER_H_

#include <cstdint>
#include <optional>
#include <type_traits>

#include "unwind/address_space.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"
#include "unwind/trace_writer.h"

namespace unspool {

inline constexpr unsigned kKnownOptions =
    UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS;

enum class Tracking : bool {
  // Follows pc, sp and fp, which is all that nearly every rule needs.
  kFast,
  // Interprets the CFI of every frame, and so follows every register.
  kAllRegisters,
};

// All that a walk carries from one frame to the next.
struct CursorState {
  // Fill in `frame` next. `first_pc` says whether its pc is known to be really
  // executing.
  CursorState(Tracking initial_tracking, Pinned first_pc,
              unsigned capture_options)
      : options(capture_options),
        tracking(initial_tracking),
        pinned(first_pc) {}

  WalkFrame frame;
  // For `frame`, once it has been entered.
  FoundRule found;
  // The sp at which the walk entered its current stack.
  uint64_t entry_sp = 0;
  unsigned options;
  uint8_t steps_not_outward = 0;
  Tracking tracking;
  // kYes while every frame so far is a live one of this thread. Junk registers
  // may point into the thread's stack too, at words left by calls that are
  // over.
  Pinned pinned;
};
static_assert(std::is_trivially_copyable_v<CursorState>);

// A walk calls these two in turn. Each returns nothing if it goes on.

// Finds the rule for the state's frame. Stops if that is no real frame, because
// its pc is a word from the stack that does not point to code.
std::optional<Stop> Enter(AddressSpace& space, CursorState& state);

// Moves from a frame that has been entered to its caller, or leaves the frame
// as it is.
std::optional<Stop> Step(AddressSpace& space, StackMemory& memory,
                         CursorState& state);

// Ends after at most one step for each frame that `writer` takes. Before each,
// take_shortcut() may advance `state` and `writer`, and returns whether it
// reached the root.
template <typename Element, typename Shortcut>
[[gnu::always_inline]] inline Stop Walk(AddressSpace& space,
                                        StackMemory& memory, CursorState& state,
                                        TraceWriter<Element>& writer,
                                        Shortcut take_shortcut) {
  state.entry_sp = state.frame.registers.sp();
  while (true) {
    if (take_shortcut()) return {UNSPOOL_END_ROOT};
    if (writer.is_done()) return {UNSPOOL_END_BUFFER_FULL};
    if (const auto stop = Enter(space, state)) return *stop;
    if (!writer.Append(state.frame)) return {UNSPOOL_END_BUFFER_FULL};
    if (const auto stop = Step(space, memory, state)) return *stop;
  }
}

// A fast walk may drop the register that an outer frame needs. So this calls
// walk(Tracking), which returns an unspool_result, again if it did.
template <typename WalkOnce>
[[gnu::always_inline]] inline unspool_result WalkTrackingEnough(WalkOnce walk) {
  for (Tracking tracking = Tracking::kFast;;
       tracking = Tracking::kAllRegisters) {
    const unspool_result result = walk(tracking);
    if (result.end != UNSPOOL_END_UNKNOWN_REGISTER ||
        tracking == Tracking::kAllRegisters)
      return result;
  }
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_WALKER_H_
