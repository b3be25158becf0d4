#include "unwind/fallback/runtime_layout.h"

#include "unwind/calls.h"
#include "unwind/fallback/return_address.h"
#include "unwind/runtimes/runtime_frames.h"
#include "unwind/runtimes/runtimes.h"

namespace unspool {
namespace {

bool IsReturnAddress(AddressSpace& space, uint64_t address) {
  return IsCachedReturnAddress(space, address) ||
         AsReturnAddress(space, address, {});
}

// Generated code is called by other generated code, or by the C++ that enters
// it. The walker checks anonymous code itself, which takes system calls.
[[gnu::noinline]] bool MayHaveCalledV8Code(AddressSpace& space,
                                           uint64_t address) {
  if (IsCachedReturnAddress(space, address)) return true;
  return space.runtimes().v8_module().Contains(address)
             ? AsReturnAddress(space, address, {}).has_value()
             : !space.IsInModule(address);
}

// When V8 discards optimized code, it makes up interpreted frames which return
// to the start of a built-in. Those are aligned, and have padding before them.
[[gnu::noinline]] bool IsStartOfV8Builtin(AddressSpace& space,
                                          uint64_t address) {
  return space.runtimes().v8_module().Contains(address) &&
         cpu::IsStartOfV8Builtin(space.memory(), address);
}

// For an interrupted frame. Until the built-in has built the frame of baseline
// code, the frame record is still that of the code's caller.
[[gnu::noinline]] bool StepInV8BaselinePrologue(AddressSpace& space,
                                                const WalkFrame& callee,
                                                StackMemory& memory,
                                                WalkFrame* caller) {
  const uint64_t pc = callee.registers.pc();
  if (!cpu::UndoCall(callee.registers, memory, &caller->registers))
    return false;
  if (cpu::FindV8BaselinePrologueCall(space.memory(), pc) >= pc)
    return IsReturnAddress(space, caller->registers.pc());
  const uint64_t site = caller->registers.pc();
  const uint64_t call = cpu::FindV8BaselinePrologueCall(space.memory(), site);
  const bool is_lost = call == 0 && space.IsLostCode(site);
  uint64_t top = 0;
  // Nothing else in V8 puts one return address right on another.
  if ((call == 0 && !is_lost) ||
      !memory.ReadWord(caller->registers.sp(), &top) ||
      !IsReturnAddress(space, top))
    return false;
  // At its return address, the code would be taken to have its frame.
  caller->pc_kind = PcKind::kInterrupted;
  if (is_lost) {
    caller->method = UNSPOOL_METHOD_GUESS;
  } else {
    caller->registers.Set(cpu::kPcRegister, call);
  }
  return true;
}

// Compiled code that has left its frame is not aligned either, as in the slow
// path of its last poll for a safepoint.
bool HasLeftItsFrame(AddressSpace& space, const WalkFrame& frame,
                     StackMemory& memory) {
  uint64_t top = 0;
  return frame.registers.sp() % 16 != 0 &&
         (frame.code().is_return_address() ||
          !memory.ReadWord(frame.registers.sp(), &top) ||
          IsReturnAddress(space, top));
}

[[gnu::noinline]] bool StepInHotSpot(AddressSpace& space,
                                     const WalkFrame& callee,
                                     StackMemory& memory, WalkFrame* caller) {
  const std::optional<hotspot::Code> code = space.runtimes().jvm.CodeAt(
      space.memory(), callee.code().lookup_address());
  if (!code ||
      (code->kind == hotspot::Code::Kind::kFixedFrame &&
       HasLeftItsFrame(space, callee, memory)) ||
      !cpu::StepInHotSpot(space.memory(), *code, callee, memory,
                          &caller->registers))
    return false;
  // Only at a call is the frame sure to have its usual shape.
  const uint64_t pc = caller->registers.pc();
  return (callee.code().is_return_address() &&
          space.runtimes().jvm.IsInCodeCache(pc)) ||
         IsReturnAddress(space, pc);
}

}  // namespace

bool MayBeV8Code(AddressSpace& space, uint64_t pc, const FoundRule& found) {
  const AddressRange module = space.runtimes().v8_module();
  return !module.empty() && (found.code.empty() || module.Contains(pc));
}

bool StepByV8FrameRecord(AddressSpace& space, const WalkFrame& callee,
                         const FoundRule& found, StackMemory& memory,
                         WalkFrame* caller) {
  if (!MayBeV8Code(space, callee.registers.pc(), found) ||
      !cpu::StepInV8(callee.registers, memory, &caller->registers))
    return false;
  if (MayHaveCalledV8Code(space, caller->registers.pc())) return true;
  if (!IsStartOfV8Builtin(space, caller->registers.pc())) return false;
  caller->pc_kind = PcKind::kInterrupted;
  return true;
}

bool StepByRuntimeLayout(AddressSpace& space, const WalkFrame& callee,
                         const FoundRule& found, StackMemory& memory,
                         WalkFrame* caller) {
  if (!cpu::KnowsRuntimeFrames()) return false;
  const CodeAddress code = callee.code();
  const bool is_new = found.origin != RuleOrigin::kV8CallSite;
  if (is_new && found.code.empty() &&
      !space.runtimes().jvm.IsInCodeCache(code.pc))
    FindRuntimesIfDue(space);
  caller->method = UNSPOOL_METHOD_RUNTIME;
  if (space.runtimes().jvm.IsInCodeCache(code.pc)) {
    return (!code.is_return_address() &&
            cpu::LeaveHotSpotEntry(callee.registers, memory,
                                   &caller->registers) &&
            space.runtimes().jvm.IsInInterpreter(caller->registers.pc())) ||
           StepInHotSpot(space, callee, memory, caller);
  }
  if (!code.is_return_address() && MayBeV8Code(space, code.pc, found) &&
      StepInV8BaselinePrologue(space, callee, memory, caller))
    return true;
  if (is_new && code.is_return_address() &&
      space.runtimes().v8_module().Contains(code.pc) &&
      cpu::MayReturnFromV8WriteBarrier(space.memory(), code.pc))
    return false;
  // Code that V8 was interrupted in may not have built its frame.
  if ((code.is_return_address() || callee.method == UNSPOOL_METHOD_RUNTIME) &&
      StepByV8FrameRecord(space, callee, found, memory, caller)) {
    if (is_new && code.is_return_address() &&
        (found.module_slot || found.code.empty()))
      space.CacheRule(
          found.ticket, code.lookup_address(),
          CachedRule::V8CallSite(found.module_slot.value_or(kPermanentSlot)));
    return true;
  }
  return !found.code_is_readable && !found.has_defeated_analysis &&
         cpu::StepInLuaJitTrace(space.memory(), callee.registers, memory,
                                &caller->registers) &&
         IsReturnAddress(space, caller->registers.pc());
}

bool GuessInUnknownJvm(AddressSpace& space, const WalkFrame& callee,
                       StackMemory& memory, WalkFrame* caller) {
  // Its code cache is at most this large.
  constexpr uint64_t kReach = uint64_t{2} << 30;
  if (!space.runtimes().jvm.is_of_unknown_version() ||
      !cpu::LeaveFrameRecord(callee.registers, memory, &caller->registers))
    return false;
  caller->method = UNSPOOL_METHOD_GUESS;
  const uint64_t pc = caller->registers.pc();
  // No call comes before a return address in its interpreter.
  return IsReturnAddress(space, pc) ||
         (pc - callee.registers.pc() + kReach < 2 * kReach &&
          !space.IsInModule(pc) &&
          !memory.ExtentAround(callee.registers.sp()).Contains(pc) &&
          space.IsReadable(pc));
}

bool GuessByRuntimeLayout(AddressSpace& space, const WalkFrame& callee,
                          const FoundRule& found, StackMemory& memory,
                          WalkFrame* caller) {
  caller->method = UNSPOOL_METHOD_GUESS;
  if (const auto code =
          space.runtimes().jvm.CodeAt(space.memory(), callee.registers.pc())) {
    // The analysis succeeds in every epilogue and has failed here, so the pc is
    // not in an epilogue.
    return code->kind == hotspot::Code::Kind::kFixedFrame &&
           callee.registers.pc() >= code->frame_is_built_at &&
           !HasLeftItsFrame(space, callee, memory) &&
           cpu::LeaveFixedFrame(*code, callee.registers, memory,
                                &caller->registers) &&
           IsReturnAddress(space, caller->registers.pc());
  }
  if (found.code.empty() && GuessInUnknownJvm(space, callee, memory, caller))
    return true;
  if (!MayBeV8Code(space, callee.registers.pc(), found)) return false;
  // A bytecode handler has no frame, and jumps on to the next.
  if (cpu::UndoCall(callee.registers, memory, &caller->registers) &&
      IsReturnAddress(space, caller->registers.pc()))
    return true;
  return StepByV8FrameRecord(space, callee, found, memory, caller);
}

}  // namespace unspool
