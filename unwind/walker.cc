#include "unwind/walker.h"

#include "unwind/cpu.h"
#include "unwind/hotspot.h"
#include "unwind/no_rule.h"
#include "unwind/return_address.h"
#include "unwind/rule_finder.h"
#include "unwind/warm_walk.h"

namespace unspool {

using cfi::CompactRule;

namespace {

unspool_method MethodOf(CompactRule rule, RuleOrigin origin) {
  if (origin == RuleOrigin::kInferred) return UNSPOOL_METHOD_ANALYSIS;
  if (rule.uses_frame_pointer()) return UNSPOOL_METHOD_FRAME_POINTER;
  return origin == RuleOrigin::kInterpretedCfi ? UNSPOOL_METHOD_CFI
                                               : UNSPOOL_METHOD_TABLE;
}

}  // namespace

template <typename Element>
Stop Walker::Run(TraceWriter<Element>& writer) {
  entry_sp_ = frame_.registers.sp();
  while (true) {
    if (RunCached(writer)) return {UNSPOOL_END_ROOT};
    if (writer.is_done()) return {UNSPOOL_END_BUFFER_FULL};

    const FoundRule found = FindRule(
        frame_.code(), pinned_,
        // A cached inference is compact, so it restores too few registers.
        tracking_ == Tracking::kFast ? options_
                                     : options_ | UNSPOOL_NO_ANALYSIS);
    if (const auto stop = CheckPc(found)) return *stop;
    if (!writer.Append(frame_)) return {UNSPOOL_END_BUFFER_FULL};
    if (pinned_ == Pinned::kYes && found.is_known_code()) {
      memory_.NoteLiveFrame(frame_.registers.sp(),
                            found.origin == RuleOrigin::kInferred
                                ? 0
                                : cpu::FixedFrameSize(found.rule));
    }
    if (const auto stop = Step(found)) return *stop;
  }
}

template Stop Walker::Run(TraceWriter<void*>&);
template Stop Walker::Run(TraceWriter<unspool_frame>&);

template <typename Element>
[[gnu::noinline]] bool Walker::RunCached(TraceWriter<Element>& writer) {
  cfi::Registers& registers = frame_.registers;
  if (!frame_.code().is_return_address() || tracking_ != Tracking::kFast ||
      !registers.Has(cpu::kFpRegister)) {
    return false;
  }
  const AddressRange stack = memory_.DirectRange(registers.sp());
  if (stack.empty()) return false;

  CachedWalk walk = {.frame = {registers.pc(), registers.sp(),
                               registers.Get(cpu::kFpRegister)},
                     .method = frame_.method,
                     .stack_end = stack.end,
                     .is_live = pinned_ == Pinned::kYes,
                     .checked_owner = checked_owner_};
  if (writer.frames_to_skip > 0) [[unlikely]] {
    TraceSink<int> skipped = {0, writer.frames_to_skip};
    WalkCachedFrames(walk, skipped);
    writer.frames_to_skip -= skipped.next;
  }
  if (writer.frames_to_skip == 0 && !walk.reached_root &&
      writer.next != writer.end) {
    WalkMemory* const memory = stack.end == ThreadStack::Proven().end
                                   ? WalkMemory::Borrow(stack.end)
                                   : nullptr;
    writer.next = memory != nullptr
                      ? WalkAndRemember(*memory, walk, writer.next, writer.end)
                      : WalkWithoutMemory(walk, writer.next, writer.end);
  }
  if (walk.reached_root) return true;

  checked_owner_ = walk.checked_owner;
  if (walk.frame.sp != registers.sp()) {
    registers.ForgetAll();
    registers.Set(cpu::kPcRegister, walk.frame.pc);
    registers.Set(cpu::kSpRegister, walk.frame.sp);
    registers.Set(cpu::kFpRegister, walk.frame.fp);
    // A bare trace keeps no methods, but CheckPc must see that this pc is a
    // word from the stack.
    frame_.method =
        TraceSink<Element*>::kNeedsMethod ? walk.method : UNSPOOL_METHOD_TABLE;
  }
  return false;
}

// The first pc and an interrupted one are facts, whatever they point to. A word
// from the stack is a frame only if it points to code.
std::optional<Stop> Walker::CheckPc(const FoundRule& found) const {
  const CodeAddress code = frame_.code();
  if (found.is_known_code() || !code.is_return_address() ||
      frame_.method == UNSPOOL_METHOD_REGISTERS) {
    return std::nullopt;
  }
  // Also the handlers that HotSpot plants when it discards compiled code.
  if (frame_.method == UNSPOOL_METHOD_RUNTIME &&
      hotspot::IsInCodeCache(code.pc))
    return std::nullopt;
  if (code.pc == 0) return Stop{UNSPOOL_END_ZERO_RETURN_ADDRESS};
  if (!found.is_known_data && IsReturnAddressInAnonymousCode(code.pc))
    return std::nullopt;
  return Stop{UNSPOOL_END_BAD_RETURN_ADDRESS, code.pc};
}

[[gnu::always_inline]] inline std::optional<Stop> Walker::Step(
    const FoundRule& found) {
  if (found.rule == CompactRule::Root()) return Stop{UNSPOOL_END_ROOT};
  WalkFrame caller;
  if (const auto stop = FindCaller(found, &caller)) return stop;
  if (!MakesProgress(caller)) {
    return Stop{UNSPOOL_END_NO_PROGRESS, caller.registers.sp()};
  }
  if (caller.method == UNSPOOL_METHOD_GUESS ||
      !memory_.MayBeLive(frame_.registers.sp())) {
    pinned_ = Pinned::kNo;
  }
  frame_ = caller;
  return std::nullopt;
}

[[gnu::always_inline]] inline std::optional<Stop> Walker::FindCaller(
    const FoundRule& found, WalkFrame* caller) {
  CompactRule rule = found.rule;
  if (found.origin == RuleOrigin::kFramePointerPromise &&
      !frame_.code().is_return_address()) {
    rule = cpu::RuleInFramePointerCode(frame_.registers, found.code, memory_);
  }
  if (rule == CompactRule::SignalFrame()) {
    caller->method = UNSPOOL_METHOD_SIGNAL_FRAME;
    if (cpu::LoadSignalFrame(frame_.registers.sp(), memory_, caller)) return {};
    return StopFor(cfi::EvaluationError::kUnreadableMemory);
  }

  if (rule == CompactRule::FullCfi() ||
      (rule != CompactRule::None() && tracking_ == Tracking::kAllRegisters)) {
    caller->method = UNSPOOL_METHOD_CFI;
    if (const auto error = StepByFullCfi(frame_, pinned_, memory_, caller)) {
      return StopFor(*error);
    }
    caller->registers.ForgetAll();
  }
  if (rule == CompactRule::None() || rule == CompactRule::FullCfi()) {
    return FindCallerWithoutRule(frame_, found, options_, memory_, caller);
  }

  caller->method = MethodOf(rule, found.origin);
  return StopFor(cpu::StepByCompactRule(rule, frame_.registers, memory_,
                                        &caller->registers));
}

std::optional<Stop> Walker::StopFor(cfi::EvaluationError error) const {
  switch (error) {
    case cfi::EvaluationError::kNone:
      return std::nullopt;
    case cfi::EvaluationError::kUnreadableMemory:
      return Stop{UNSPOOL_END_UNREADABLE_MEMORY, memory_.failed_address()};
    case cfi::EvaluationError::kUnknownRegister:
      return Stop{UNSPOOL_END_UNKNOWN_REGISTER, frame_.registers.pc()};
    default:
      return Stop{UNSPOOL_END_BAD_CFI, frame_.registers.pc()};
  }
}

bool Walker::MakesProgress(const WalkFrame& caller) {
  constexpr int kMaxStepsNotOutward = 8;
  const uint64_t sp = frame_.registers.sp();
  const uint64_t caller_sp = caller.registers.sp();
  const bool leaves_signal_frame = !caller.code().is_return_address();
  if (caller_sp > sp) {
    if (leaves_signal_frame) entry_sp_ = caller_sp;
    return true;
  }
  // Interrupted code may hold its return address in a register, as vfork does.
  // The helpers of PCRE2's JIT keep theirs elsewhere even across calls.
  if (caller_sp == sp) {
    if (!frame_.code().is_return_address()) return !leaves_signal_frame;
    return caller.method == UNSPOOL_METHOD_ANALYSIS &&
           caller.registers.pc() != frame_.registers.pc() &&
           ++steps_not_outward_ <= kMaxStepsNotOutward;
  }

  // Only a change of stack goes down, and never to frames already walked.
  const bool changes_stack =
      leaves_signal_frame ||
      (memory_.IsOwnStack(caller_sp) && !memory_.IsOwnStack(sp));
  if (!changes_stack || caller_sp >= entry_sp_ ||
      ++steps_not_outward_ > kMaxStepsNotOutward) {
    return false;
  }
  entry_sp_ = caller_sp;
  return true;
}

}  // namespace unspool
