#include "tests/support/machine.h"

namespace unspool::test {

unspool_registers RegistersOf(const ucontext_t& context) {
  unspool_registers registers = {};
  registers.pc = context.uc_mcontext.pc;
  registers.sp = context.uc_mcontext.sp;
  registers.fp = context.uc_mcontext.regs[29];
  return registers;
}

void SetRegisters(ucontext_t& context, const unspool_registers& registers) {
  context.uc_mcontext.pc = registers.pc;
  context.uc_mcontext.sp = registers.sp;
  context.uc_mcontext.regs[29] = registers.fp;
}

}  // namespace unspool::test
