// Works out what went wrong, from the signal and the instruction. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_CAUSE_H_
#define UNSPOOL_CRASH_GATHER_CAUSE_H_

#include <ucontext.h>

#include <csignal>
#include <span>

#include "crash/format/report.h"
#include "crash/gather/arena.h"
#include "unwind/address_space.h"

namespace unspool::crash {

// What the kernel says, and the registers. It reads no other memory.
Fault DescribeSignal(const siginfo_t& info, const ucontext_t& context,
                     Arena& arena);

struct Crash {
  const siginfo_t& info;
  const ucontext_t& context;
  uint64_t process_id;
  uint64_t thread_pointer;
  // If abort raised the signal, an address in libc. Otherwise 0.
  uint64_t aborting_libc;
};

// The line that matters for a trap is that of the instruction before the pc.
void MarkFinishedInstruction(const siginfo_t& info, const ucontext_t& context,
                             Thread& thread);

// Adds the instruction and the cause. `frames` are those of the thread that
// crashed.
void Explain(AddressSpace& space, const Crash& crash,
             std::span<const Frame> frames, Arena& arena, Fault& fault);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_CAUSE_H_
