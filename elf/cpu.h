// Selects the CPU-specific part of elf/.
#ifndef UNSPOOL_ELF_CPU_H_
#define UNSPOOL_ELF_CPU_H_

#if defined(__x86_64__)
#include "elf/x86_64/relocation_types.h"
#elif defined(__aarch64__)
#include "elf/aarch64/relocation_types.h"
#else
#error "unspool does not support this CPU"
#endif

#endif  // UNSPOOL_ELF_CPU_H_
