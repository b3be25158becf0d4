// Selects the CPU-specific part of base/.
#ifndef UNSPOOL_BASE_CPU_H_
#define UNSPOOL_BASE_CPU_H_

#if defined(__x86_64__)
#include "base/x86_64/cpu.h"
#elif defined(__aarch64__)
#include "base/aarch64/cpu.h"
#else
#error "unspool does not support this CPU"
#endif

#endif  // UNSPOOL_BASE_CPU_H_
