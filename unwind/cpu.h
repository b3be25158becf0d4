// Selects the CPU-specific part of unwind/.
#ifndef UNSPOOL_UNWIND_CPU_H_
#define UNSPOOL_UNWIND_CPU_H_

#if defined(__x86_64__)
#include "unwind/x86_64/calls.h"
#include "unwind/x86_64/compact_step.h"
#include "unwind/x86_64/context.h"
#include "unwind/x86_64/frame_pointer_code.h"
#include "unwind/x86_64/runtime_frames.h"
#else
#error "unspool does not support this CPU"
#endif

#endif  // UNSPOOL_UNWIND_CPU_H_
