#include "unwind/fallback/go_step.h"

#include "unwind/calls.h"
#include "unwind/fallback/code_reader.h"
#include "unwind/fallback/return_address.h"
#include "unwind/runtimes/runtime_frames.h"

namespace unspool {
namespace {

using cfi::CompactRule;

[[gnu::noinline]] std::optional<go::Frame> FindGoFrame(AddressSpace& space,
                                                       uint64_t address,
                                                       Pinned pinned) {
  Module module;
  if (!space.FindModule(address, pinned, &module) || module.go.table == 0)
    return std::nullopt;
  ByteSource bytes(module.mapping, space.memory());
  return go::FindFrame(bytes, module.go, address);
}

[[gnu::noinline]] uint64_t CalleeOf(AddressSpace& space, const FoundRule& found,
                                    uint64_t word) {
  return found.code.Contains(word)
             ? cpu::CalleeBefore(CodeReader(space, found).bytes(), word)
                   .value_or(0)
             : 0;
}

// Before Go 1.21 systemstack has no frame, so fp points to its caller's frame
// record. Its own return address lies below that, by the size of the caller's
// frame. The frame's locals may hold stale ones.
[[gnu::noinline]] bool LeaveFramelessSwitch(
    AddressSpace& space, const WalkFrame& callee, const FoundRule& found,
    uint64_t function_start, StackMemory& memory, cfi::Registers* caller) {
  constexpr uint64_t kMaxCallerSize = 1024;
  if (!cpu::KnowsRuntimeFrames() || !callee.code().is_return_address() ||
      !callee.registers.Has(cpu::kFpRegister))
    return false;
  const uint64_t record = callee.registers.Get(cpu::kFpRegister);
  uint64_t word = 0;
  if (!memory.ReadWord(record + 8, &word)) return false;
  const uint64_t called = CalleeOf(space, found, word);
  int count = 0;
  for (uint64_t size = 8;
       size <= kMaxCallerSize && memory.ReadWord(record - size, &word);
       size += 8) {
    if (CalleeOf(space, found, word) != function_start) continue;
    const std::optional<go::Frame> frame =
        FindGoFrame(space, word - 1, Pinned::kNo);
    if (!frame || frame->size != size) continue;
    caller->ForgetAll();
    caller->Set(cpu::kPcRegister, word);
    caller->Set(cpu::kSpRegister, record - size + 8);
    caller->Set(cpu::kFpRegister, record);
    if (frame->function_start == called) return true;
    ++count;
  }
  return count == 1;
}

// The table is slow to search, and a call site always has the same step.
void CacheGoRule(AddressSpace& space, const WalkFrame& callee,
                 const FoundRule& found, const go::Frame& frame) {
  const cfi::Registers& registers = callee.registers;
  const bool has_record =
      registers.Has(cpu::kFpRegister) &&
      registers.Get(cpu::kFpRegister) + 8 == registers.sp() + frame.size;
  const CompactRule rule = frame.role == go::Role::kRoot ? CompactRule::Root()
                           : frame.role == go::Role::kOrdinary && has_record
                               ? CompactRule::FromFrameSize(frame.size, 8)
                               : CompactRule::FullCfi();
  if (cpu::KnowsRuntimeFrames() && callee.code().is_return_address() &&
      found.module_slot && found.rule == CompactRule::None() &&
      rule != CompactRule::FullCfi())
    space.CacheRule(found.ticket, callee.code().lookup_address(),
                    CachedRule(rule, *found.module_slot));
}

}  // namespace

GoStep StepByGoTable(AddressSpace& space, const WalkFrame& callee,
                     const FoundRule& found, Pinned pinned, unsigned options,
                     StackMemory& memory, WalkFrame* caller) {
  const std::optional<go::Frame> frame =
      FindGoFrame(space, callee.code().lookup_address(), pinned);
  if (!frame) return GoStep::kNotGo;
  CacheGoRule(space, callee, found, *frame);
  if (frame->role == go::Role::kRoot) return GoStep::kRoot;
  const bool is_injected = frame->role == go::Role::kInjected;
  const bool switches = !is_injected && frame->role != go::Role::kOrdinary;
  caller->method = switches ? UNSPOOL_METHOD_RUNTIME : UNSPOOL_METHOD_TABLE;
  if (is_injected) caller->pc_kind = PcKind::kInterrupted;
  if ((!switches || (options & UNSPOOL_NO_ANALYSIS) == 0) &&
      (frame->role == go::Role::kSwitchesStack && frame->size == 0
           ? LeaveFramelessSwitch(space, callee, found, frame->function_start,
                                  memory, &caller->registers)
           : cpu::StepInGo(*frame, callee, memory, &caller->registers)) &&
      (!switches || AsReturnAddress(space, caller->registers.pc(), {})))
    return GoStep::kStepped;
  space.Decline(Strategy::kRuntimeLayout,
                switches ? "Go changes stacks here, and leaves no way back"
                         : "the frame that Go's table gives cannot be read");
  return GoStep::kStuck;
}

}  // namespace unspool
