#include "crash/gather/cpu.h"

namespace unspool::cpu {

std::span<const crash::Register> NamedRegisters(const ucontext_t& context,
                                                crash::Arena& arena) {
  static constexpr struct {
    char name[4];
    uint8_t index;
  } kRegisters[] = {{"rax", REG_RAX}, {"rbx", REG_RBX}, {"rcx", REG_RCX},
                    {"rdx", REG_RDX}, {"rsi", REG_RSI}, {"rdi", REG_RDI},
                    {"rbp", REG_RBP}, {"rsp", REG_RSP}, {"r8", REG_R8},
                    {"r9", REG_R9},   {"r10", REG_R10}, {"r11", REG_R11},
                    {"r12", REG_R12}, {"r13", REG_R13}, {"r14", REG_R14},
                    {"r15", REG_R15}, {"rip", REG_RIP}, {"efl", REG_EFL}};
  const auto registers = arena.Make<crash::Register>(std::size(kRegisters));
  for (size_t i = 0; i < registers.size(); ++i) {
    registers[i] = {
        kRegisters[i].name,
        static_cast<uint64_t>(context.uc_mcontext.gregs[kRegisters[i].index])};
  }
  return registers;
}

size_t SizeOfFinishedInstruction(const siginfo_t& info,
                                 const ucontext_t& context) {
  constexpr greg_t kBreakpoint = 3;
  if (info.si_code <= 0) return 0;
  if (info.si_signo == SIGSYS) return 2;
  return info.si_signo == SIGTRAP &&
                 context.uc_mcontext.gregs[REG_TRAPNO] == kBreakpoint
             ? 1
             : 0;
}

// Five-level page tables make more addresses valid, but those then give
// ordinary page faults.
bool IsValidAddress(uint64_t address) {
  return address >> 47 == 0 || ~address >> 47 == 0;
}

}  // namespace unspool::cpu
