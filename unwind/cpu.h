// Selects the CPU-specific part of unwind/.
#ifndef UNSPOOL_UNWIND_CPU_H_
#define UNSPOOL_UNWIND_CPU_H_

#include "unwind/calls.h"
#include "unwind/context.h"
#include "unwind/frame_pointer_code.h"

#if defined(__x86_64__)
#include "unwind/x86_64/compact_step.h"
#elif defined(__aarch64__)
#include "unwind/aarch64/compact_step.h"
#else
#error "unspool does not support this CPU"
#endif

#endif  // UNSPOOL_UNWIND_CPU_H_
