// What a crash report needs to know of the CPU. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_CPU_H_
#define UNSPOOL_CRASH_GATHER_CPU_H_

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>

#include "crash/format/report.h"
#include "crash/gather/arena.h"

namespace unspool::cpu {

// In the order that people know them.
std::span<const crash::Register> NamedRegisters(const ucontext_t& context,
                                                crash::Arena& arena);

// How far the pc has moved past the instruction that raised the signal.
size_t SizeOfFinishedInstruction(const siginfo_t& info,
                                 const ucontext_t& context);

// Whether the CPU can map it at all. If not, the kernel tells no fault address.
bool IsValidAddress(uint64_t address);

}  // namespace unspool::cpu

#endif  // UNSPOOL_CRASH_GATHER_CPU_H_
