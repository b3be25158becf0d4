// Selects the CPU-specific part of unwind/self/.
#ifndef UNSPOOL_UNWIND_SELF_CPU_H_
#define UNSPOOL_UNWIND_SELF_CPU_H_

#if defined(__x86_64__)
#include "unwind/self/x86_64/direct_step.h"
#elif defined(__aarch64__)
#include "unwind/self/aarch64/direct_step.h"
#else
#error "unspool does not support this CPU"
#endif

#endif  // UNSPOOL_UNWIND_SELF_CPU_H_
