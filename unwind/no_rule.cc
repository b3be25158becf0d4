#include "unwind/no_rule.h"

#include "base/checked_memory.h"
#include "unwind/cpu.h"

namespace unspool {
namespace {

bool HoldsNoCode(CodeAddress code, const FoundRule& found) {
  return code.kind == PcKind::kUnfetchable ||
         (code.kind == PcKind::kInterrupted && !found.is_known_code() &&
          !IsReadable(code.pc));
}

}  // namespace

bool IsReturnAddressInAnonymousCode(uint64_t pc) {
  return cpu::FollowsCall(pc);
}

std::optional<Stop> FindCallerWithoutRule(const WalkFrame& callee,
                                          const FoundRule& found,
                                          unsigned /*options*/,
                                          StackMemory& memory,
                                          WalkFrame* caller) {
  if (HoldsNoCode(callee.code(), found) &&
      cpu::UndoCall(callee.registers, memory, &caller->registers) &&
      cpu::FollowsCall(caller->registers.pc())) {
    caller->method = UNSPOOL_METHOD_FAILED_CALL;
    return std::nullopt;
  }
  return Stop{UNSPOOL_END_NO_RULE, callee.registers.pc()};
}

}  // namespace unspool
