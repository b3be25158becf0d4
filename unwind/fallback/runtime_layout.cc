#include "unwind/fallback/runtime_layout.h"

#include "unwind/calls.h"
#include "unwind/fallback/return_address.h"
#include "unwind/runtimes/runtime_frames.h"
#include "unwind/runtimes/runtimes.h"

namespace unspool {
namespace {

// V8's built-ins are in its module, with no CFI, and may also be mapped again.
bool MayBeV8Code(AddressSpace& space, uint64_t pc, const FoundRule& found) {
  const AddressRange module = space.runtimes().v8_module();
  return !module.empty() && (found.code.empty() || module.Contains(pc));
}

// Generated code is called by other generated code, or by the C++ that enters
// it. The walker checks anonymous code itself, which takes system calls.
[[gnu::noinline]] bool MayHaveCalledV8Code(AddressSpace& space,
                                           uint64_t address) {
  if (space.runtimes().v8_module().Contains(address))
    return AsReturnAddress(space, address, {}).has_value();
  Module module;
  return !space.FindModule(address, Pinned::kNo, &module);
}

// When V8 discards optimized code, it makes up interpreted frames which return
// to the start of a built-in. Those are aligned, and have padding before them.
[[gnu::noinline]] bool IsStartOfV8Builtin(AddressSpace& space,
                                          uint64_t address) {
  return space.runtimes().v8_module().Contains(address) &&
         cpu::IsStartOfV8Builtin(space.memory(), address);
}

bool StepInV8(AddressSpace& space, const WalkFrame& callee,
              const FoundRule& found, StackMemory& memory, WalkFrame* caller) {
  if (!MayBeV8Code(space, callee.registers.pc(), found) ||
      !cpu::StepInV8(callee.registers, memory, &caller->registers))
    return false;
  if (MayHaveCalledV8Code(space, caller->registers.pc())) return true;
  if (!IsStartOfV8Builtin(space, caller->registers.pc())) return false;
  caller->pc_kind = PcKind::kInterrupted;
  return true;
}

[[gnu::noinline]] bool StepInHotSpot(AddressSpace& space,
                                     const WalkFrame& callee,
                                     StackMemory& memory, WalkFrame* caller) {
  const std::optional<hotspot::Code> code = space.runtimes().jvm.CodeAt(
      space.memory(), callee.code().lookup_address());
  if (!code || !cpu::StepInHotSpot(space.memory(), *code, callee, memory,
                                   &caller->registers))
    return false;
  // Only at a call is the frame sure to have its usual shape.
  const uint64_t pc = caller->registers.pc();
  return (callee.code().is_return_address() &&
          space.runtimes().jvm.IsInCodeCache(pc)) ||
         AsReturnAddress(space, pc, {});
}

}  // namespace

bool StepByRuntimeLayout(AddressSpace& space, const WalkFrame& callee,
                         const FoundRule& found, StackMemory& memory,
                         WalkFrame* caller) {
  const bool is_anonymous = found.code.empty();
  if (is_anonymous && cpu::KnowsRuntimeFrames()) FindRuntimesIfDue(space);
  caller->method = UNSPOOL_METHOD_RUNTIME;
  if (StepInHotSpot(space, callee, memory, caller)) return true;
  // Code that V8 was interrupted in may not have built its frame.
  if ((callee.code().is_return_address() ||
       callee.method == UNSPOOL_METHOD_RUNTIME) &&
      StepInV8(space, callee, found, memory, caller))
    return true;
  return !found.code_is_readable &&
         cpu::StepInLuaJitTrace(space.memory(), callee.registers, memory,
                                &caller->registers) &&
         AsReturnAddress(space, caller->registers.pc(), {});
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
           cpu::LeaveFixedFrame(*code, callee.registers, memory,
                                &caller->registers) &&
           AsReturnAddress(space, caller->registers.pc(), {});
  }
  if (!MayBeV8Code(space, callee.registers.pc(), found)) return false;
  // A bytecode handler has no frame, and jumps on to the next.
  if (cpu::UndoCall(callee.registers, memory, &caller->registers) &&
      AsReturnAddress(space, caller->registers.pc(), {}))
    return true;
  return StepInV8(space, callee, found, memory, caller);
}

}  // namespace unspool
