// The registers of the function that asks for a capture. Signal-safe.
#ifndef UNSPOOL_UNWIND_API_X86_64_CALLER_REGISTERS_H_
#define UNSPOOL_UNWIND_API_X86_64_CALLER_REGISTERS_H_

#include <sys/ucontext.h>

#include "unwind/frame.h"

namespace unspool::cpu {

// As entry.S pushes them.
struct CallerRegisters {
  uint64_t rbp, rbx, r12, r13, r14, r15, return_address;
};

inline CompactFrame CompactFrameOf(const CallerRegisters& caller) {
  return {caller.return_address, reinterpret_cast<uint64_t>(&caller + 1),
          caller.rbp};
}

inline CompactFrame CompactFrameOf(const ucontext_t& context) {
  const auto* values =
      reinterpret_cast<const uint64_t*>(context.uc_mcontext.gregs);
  return {values[REG_RIP], values[REG_RSP], values[REG_RBP]};
}

inline void LoadCaller(const CallerRegisters& caller, WalkFrame* frame) {
  cfi::Registers& registers = frame->registers;
  registers.Set(kRip, caller.return_address);
  registers.Set(kRsp, CompactFrameOf(caller).sp);
  registers.Set(kRbp, caller.rbp);
  registers.Set(kRbx, caller.rbx);
  registers.Set(kR12, caller.r12);
  registers.Set(kR13, caller.r13);
  registers.Set(kR14, caller.r14);
  registers.Set(kR15, caller.r15);
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_API_X86_64_CALLER_REGISTERS_H_
