#include "crash/gather/cpu.h"

#include "cfi/cpu.h"

namespace unspool::cpu {

std::span<const crash::Register> NamedRegisters(const ucontext_t& context,
                                                crash::Arena& arena) {
  uint64_t values[kRegisterCount];
  StoreRegisters(context, values);
  const auto registers = arena.Make<crash::Register>(kRegisterCount + 1);
  for (size_t i = 0; i < registers.size(); ++i) {
    registers[i] = i < kRegisterCount
                       ? crash::Register{kRegisterNames[i], values[i]}
                       : crash::Register{"psr", context.uc_mcontext.pstate};
  }
  return registers;
}

size_t SizeOfFinishedInstruction(const siginfo_t& info,
                                 const ucontext_t& /*context*/) {
  return info.si_code > 0 && info.si_signo == SIGSYS ? 4 : 0;
}

// The kernel tells the address of every fault.
bool IsValidAddress(uint64_t /*address*/) { return true; }

}  // namespace unspool::cpu
