// Selects the CPU-specific part of unwind/api/.
#ifndef UNSPOOL_UNWIND_API_CPU_H_
#define UNSPOOL_UNWIND_API_CPU_H_

#if defined(__x86_64__)
#include "unwind/api/x86_64/caller_registers.h"
#elif defined(__aarch64__)
#include "unwind/api/aarch64/caller_registers.h"
#else
#error "unspool does not support this CPU"
#endif

#endif  // UNSPOOL_UNWIND_API_CPU_H_
