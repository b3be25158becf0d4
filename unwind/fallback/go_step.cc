#include "unwind/fallback/go_step.h"

#include "unwind/fallback/return_address.h"
#include "unwind/runtimes/runtime_frames.h"

namespace unspool {
namespace {

[[gnu::noinline]] std::optional<go::Frame> FindGoFrame(AddressSpace& space,
                                                       uint64_t address) {
  Module module;
  if (!space.FindModule(address, Pinned::kNo, &module) || module.go.table == 0)
    return std::nullopt;
  ByteSource bytes(module.mapping, space.memory());
  return go::FindFrame(bytes, module.go, address);
}

}  // namespace

GoStep StepByGoTable(AddressSpace& space, const WalkFrame& callee,
                     unsigned options, StackMemory& memory, WalkFrame* caller) {
  const std::optional<go::Frame> frame =
      FindGoFrame(space, callee.code().lookup_address());
  if (!frame) return GoStep::kNotGo;
  if (frame->role == go::Role::kRoot) return GoStep::kRoot;
  const bool is_injected = frame->role == go::Role::kInjected;
  const bool switches = !is_injected && frame->role != go::Role::kOrdinary;
  caller->method = switches ? UNSPOOL_METHOD_RUNTIME : UNSPOOL_METHOD_TABLE;
  if (is_injected) caller->pc_kind = PcKind::kInterrupted;
  if ((!switches || (options & UNSPOOL_NO_ANALYSIS) == 0) &&
      cpu::StepInGo(*frame, callee, memory, &caller->registers) &&
      (!switches || AsReturnAddress(space, caller->registers.pc(), {})))
    return GoStep::kStepped;
  space.Decline(Strategy::kRuntimeLayout,
                switches ? "Go changes stacks here, and leaves no way back"
                         : "the frame that Go's table gives cannot be read");
  return GoStep::kStuck;
}

}  // namespace unspool
