// Selects the CPU-specific part of cfi/.
#ifndef UNSPOOL_CFI_CPU_H_
#define UNSPOOL_CFI_CPU_H_

#if defined(__x86_64__)
#include "cfi/x86_64/compact_rule.h"
#include "cfi/x86_64/context_registers.h"
#include "cfi/x86_64/dwarf_registers.h"
#elif defined(__aarch64__)
#include "cfi/aarch64/compact_rule.h"
#include "cfi/aarch64/context_registers.h"
#include "cfi/aarch64/dwarf_registers.h"
#else
#error "unspool does not support this CPU"
#endif

#endif  // UNSPOOL_CFI_CPU_H_
