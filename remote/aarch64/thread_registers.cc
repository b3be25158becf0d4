#include "remote/thread_registers.h"

#include <algorithm>

namespace unspool::remote {

ThreadRegisters::ThreadRegisters(const user_regs_struct& registers) {
  mcontext_t& machine = context.uc_mcontext;
  std::ranges::copy(registers.regs, machine.regs);
  machine.sp = registers.sp;
  machine.pc = registers.pc;
  machine.pstate = registers.pstate;
  // Unlike the pc, which is aligned.
  machine.fault_address = 1;
}

void ThreadRegisters::NoteSignal(const siginfo_t& info) {
  if (info.si_signo == SIGSEGV && info.si_code > 0)
    context.uc_mcontext.fault_address =
        reinterpret_cast<uint64_t>(info.si_addr);
}

// By the time of a stop, the kernel has already decided.
bool RestartEndlessWait(user_regs_struct& /*registers*/) { return false; }

}  // namespace unspool::remote
