// Where a signal's context keeps each register. Signal-safe.
#ifndef UNSPOOL_CFI_X86_64_CONTEXT_REGISTERS_H_
#define UNSPOOL_CFI_X86_64_CONTEXT_REGISTERS_H_

#include <ucontext.h>

#include <cstdint>
#include <span>

#include "cfi/x86_64/dwarf_registers.h"

namespace unspool::cpu {

// By DWARF number.
inline constexpr uint8_t kContextRegisters[kRegisterCount] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
    REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

inline void StoreRegisters(const ucontext_t& context,
                           std::span<uint64_t, kRegisterCount> values) {
  for (uint8_t number = 0; number < kRegisterCount; ++number)
    values[number] = context.uc_mcontext.gregs[kContextRegisters[number]];
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_CFI_X86_64_CONTEXT_REGISTERS_H_
