// Where a signal's context keeps each register. Signal-safe.
#ifndef UNSPOOL_CFI_AARCH64_CONTEXT_REGISTERS_H_
#define UNSPOOL_CFI_AARCH64_CONTEXT_REGISTERS_H_

#include <ucontext.h>

#include <cstddef>
#include <cstring>
#include <span>

#include "cfi/aarch64/dwarf_registers.h"

namespace unspool::cpu {

// x0 to x30, sp and pc lie here, in the order of their DWARF numbers.
inline constexpr size_t kRegistersInContext =
    offsetof(ucontext_t, uc_mcontext.regs);
static_assert(offsetof(ucontext_t, uc_mcontext.pc) ==
              kRegistersInContext + 8 * kPcRegister);

inline void StoreRegisters(const ucontext_t& context,
                           std::span<uint64_t, kRegisterCount> values) {
  std::memcpy(values.data(),
              reinterpret_cast<const char*>(&context) + kRegistersInContext,
              values.size_bytes());
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_CFI_AARCH64_CONTEXT_REGISTERS_H_
