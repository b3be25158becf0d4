// The registers of the function that asks for a capture. Signal-safe.
#ifndef UNSPOOL_UNWIND_API_AARCH64_CALLER_REGISTERS_H_
#define UNSPOOL_UNWIND_API_AARCH64_CALLER_REGISTERS_H_

#include <sys/ucontext.h>

#include "base/cpu.h"
#include "unwind/frame.h"

namespace unspool::cpu {

// As entry.S stores them, just below the caller's sp.
struct CallerRegisters {
  uint64_t x29, return_address, from_x19[10];
};

inline CompactFrame CompactFrameOf(const CallerRegisters& caller) {
  return {StripPointer(caller.return_address),
          reinterpret_cast<uint64_t>(&caller + 1), caller.x29};
}

inline CompactFrame CompactFrameOf(const ucontext_t& context) {
  const mcontext_t& machine = context.uc_mcontext;
  return {machine.pc, machine.sp, machine.regs[kFpRegister]};
}

inline void LoadCaller(const CallerRegisters& caller, WalkFrame* frame) {
  const CompactFrame compact = CompactFrameOf(caller);
  frame->registers.Set(kPcRegister, compact.pc);
  frame->registers.Set(kSpRegister, compact.sp);
  frame->registers.Set(kFpRegister, compact.fp);
  for (uint8_t i = 0; i < 10; ++i)
    frame->registers.Set(19 + i, caller.from_x19[i]);
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_UNWIND_API_AARCH64_CALLER_REGISTERS_H_
