// Works out what went wrong, from the signal and the instruction. Signal-safe.
#ifndef UNSPOOL_CRASH_CAUSE_H_
#define UNSPOOL_CRASH_CAUSE_H_

#include <ucontext.h>

#include <csignal>
#include <span>

#include "crash/arena.h"
#include "crash/report.h"

namespace unspool::crash {

// What the kernel says, and the registers. It reads no other memory.
Fault DescribeSignal(const siginfo_t& info, const ucontext_t& context,
                     Arena& arena);

// Adds the instruction and the cause. Call it on the thread that crashed, whose
// stack is `frames`.
void Explain(const siginfo_t& info, const ucontext_t& context,
             std::span<const Frame> frames, Arena& arena, Fault& fault);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_CAUSE_H_
