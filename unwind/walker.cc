#include "unwind/walker.h"

#include <new>

#include "unwind/cpu.h"
#include "unwind/fallback/no_rule.h"
#include "unwind/fallback/return_address.h"
#include "unwind/rule_finder.h"
#include "unwind/runtimes/runtimes.h"

namespace unspool {
namespace {

using cfi::CompactRule;

unspool_method MethodOf(CompactRule rule, RuleOrigin origin) {
  if (origin == RuleOrigin::kInferred) return UNSPOOL_METHOD_ANALYSIS;
  if (rule.uses_frame_pointer()) return UNSPOOL_METHOD_FRAME_POINTER;
  return origin == RuleOrigin::kInterpretedCfi ||
                 origin == RuleOrigin::kCfiInFile
             ? UNSPOOL_METHOD_CFI
             : UNSPOOL_METHOD_TABLE;
}

std::optional<Stop> StopFor(cfi::EvaluationError error, const WalkFrame& frame,
                            const StackMemory& memory) {
  switch (error) {
    case cfi::EvaluationError::kNone:
      return std::nullopt;
    case cfi::EvaluationError::kUnreadableMemory:
      return Stop{UNSPOOL_END_UNREADABLE_MEMORY, memory.failed_address()};
    case cfi::EvaluationError::kUnknownRegister:
      return Stop{UNSPOOL_END_UNKNOWN_REGISTER, frame.registers.pc()};
    default:
      return Stop{UNSPOOL_END_BAD_CFI, frame.registers.pc()};
  }
}

[[gnu::always_inline]] inline std::optional<Stop> FindCaller(
    AddressSpace& space, StackMemory& memory, const CursorState& state,
    WalkFrame* caller) {
  const WalkFrame& frame = state.frame;
  const FoundRule& found = state.found;
  CompactRule rule = found.rule;
  if (found.origin == RuleOrigin::kFramePointerPromise &&
      !frame.code().is_return_address()) {
    rule = cpu::RuleInFramePointerCode(space.memory(), frame.registers,
                                       found.code, memory);
  }
  if (rule == CompactRule::SignalFrame()) {
    caller->method = UNSPOOL_METHOD_SIGNAL_FRAME;
    if (cpu::LoadSignalFrame(frame.registers.sp(), memory, caller)) return {};
    return StopFor(cfi::EvaluationError::kUnreadableMemory, frame, memory);
  }
  if (rule == CompactRule::FullCfi() ||
      (rule != CompactRule::None() &&
       state.tracking == Tracking::kAllRegisters)) {
    caller->method = UNSPOOL_METHOD_CFI;
    if (const auto error =
            StepByFullCfi(space, frame, state.pinned, memory, caller))
      return StopFor(*error, frame, memory);
    caller->registers.ForgetAll();
  }
  if (rule == CompactRule::None() || rule == CompactRule::FullCfi())
    return FindCallerWithoutRule(space, frame, found, state.pinned,
                                 state.options, memory, caller);
  caller->method = MethodOf(rule, found.origin);
  return StopFor(
      cpu::StepByCompactRule(rule, frame.registers, memory, &caller->registers),
      frame, memory);
}

bool MakesProgress(CursorState& state, StackMemory& memory,
                   const WalkFrame& caller) {
  constexpr int kMaxStepsNotOutward = 8;
  const uint64_t sp = state.frame.registers.sp();
  const uint64_t caller_sp = caller.registers.sp();
  const bool leaves_signal_frame = !caller.code().is_return_address();
  if (caller_sp > sp) {
    if (leaves_signal_frame) state.entry_sp = caller_sp;
    return true;
  }
  // Interrupted code may hold its return address in a register, as vfork does.
  // The helpers of PCRE2's JIT keep theirs elsewhere even across calls.
  if (caller_sp == sp) {
    if (!state.frame.code().is_return_address()) return !leaves_signal_frame;
    return caller.method == UNSPOOL_METHOD_ANALYSIS &&
           caller.registers.pc() != state.frame.registers.pc() &&
           ++state.steps_not_outward <= kMaxStepsNotOutward;
  }

  // Only a change of stack goes down, and never to frames already walked. Go
  // alone comes back to a stack that it has left, further out.
  const bool changes_stack =
      caller.method == UNSPOOL_METHOD_RUNTIME ||
      ((leaves_signal_frame || memory.ReturnsToOwnStack(sp, caller_sp)) &&
       caller_sp < state.entry_sp);
  if (!changes_stack || ++state.steps_not_outward > kMaxStepsNotOutward)
    return false;
  state.entry_sp = caller_sp;
  return true;
}

}  // namespace

std::optional<Stop> Enter(AddressSpace& space, CursorState& state) {
  const CodeAddress code = state.frame.code();
  // A cached inference is compact, so it restores too few registers.
  const unsigned options =
      state.options |
      (state.tracking == Tracking::kFast ? 0 : UNSPOOL_NO_ANALYSIS);
  // Made in place, to keep a copy off the stack.
  const FoundRule& found = *new (&state.found) FoundRule(
      FindRule(space, code, state.pinned, options));

  // The first pc and an interrupted pc come from registers, so they are frames
  // whatever they point to.
  if (found.is_known_code() || !code.is_return_address() ||
      state.frame.method == UNSPOOL_METHOD_REGISTERS)
    return std::nullopt;
  // HotSpot plants handlers as return addresses when it discards compiled code.
  if (state.frame.method == UNSPOOL_METHOD_RUNTIME &&
      space.runtimes().jvm.IsInCodeCache(code.pc))
    return std::nullopt;
  if (state.frame.method == UNSPOOL_METHOD_GUESS &&
      space.runtimes().jvm.is_of_unknown_version())
    return std::nullopt;
  if (code.pc == 0) return Stop{UNSPOOL_END_ZERO_RETURN_ADDRESS};
  if (code.pc == cpu::kReturnProbeTrampoline)
    return Stop{UNSPOOL_END_RETURN_PROBE, code.pc};
  // A page of stack holds words that look like calls, but no code.
  if (!found.is_known_data &&
      (code.pc ^ state.frame.registers.sp()) >= cpu::kMinPageSize &&
      IsReturnAddressInAnonymousCode(space, code.pc))
    return std::nullopt;
  space.Decline(
      Strategy::kCheck,
      "the return address does not follow a call in executable memory");
  return Stop{UNSPOOL_END_BAD_RETURN_ADDRESS, code.pc};
}

std::optional<Stop> Step(AddressSpace& space, StackMemory& memory,
                         CursorState& state) {
  const FoundRule& found = state.found;
  const uint64_t sp = state.frame.registers.sp();
  if (found.rule == CompactRule::Root()) return Stop{UNSPOOL_END_ROOT};
  if (state.pinned == Pinned::kYes && found.is_known_code())
    memory.NoteLiveFrame(sp, found.origin == RuleOrigin::kInferred
                                 ? 0
                                 : cpu::FixedFrameSize(found.rule));

  WalkFrame caller;
  if (const auto stop = FindCaller(space, memory, state, &caller)) return stop;
  if (!MakesProgress(state, memory, caller)) {
    space.Decline(Strategy::kCheck,
                  "the caller's frame would not lie further out on the stack");
    return Stop{UNSPOOL_END_NO_PROGRESS, caller.registers.sp()};
  }
  if (caller.method == UNSPOOL_METHOD_GUESS || !memory.MayBeLive(sp))
    state.pinned = Pinned::kNo;
  state.frame = caller;
  return std::nullopt;
}

}  // namespace unspool
