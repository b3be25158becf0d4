// What the tests need to know about the CPU. All of it is signal-safe.
#ifndef UNSPOOL_TESTS_SUPPORT_MACHINE_H_
#define UNSPOOL_TESTS_SUPPORT_MACHINE_H_

#include <ucontext.h>
#include <unspool/unspool.h>

#include <cstdint>
#include <span>

namespace unspool::test {

// The pc, sp and frame pointer of a context; the rest is marked unknown.
unspool_registers RegistersOf(const ucontext_t& context);

// Stores the pc, sp and frame pointer in a context.
void SetRegisters(ucontext_t& context, const unspool_registers& registers);

// The rest is for x86-64 alone.

// Every register of a context, as words.
std::span<greg_t> RegisterWords(ucontext_t& context);

// Calls function(argument) with SIGTRAP raised after every instruction.
extern "C" void CallWithStepping(void (*function)(void*), void* argument);

// Lets the interrupted code of a SIGTRAP handler run on freely.
void StopStepping(ucontext_t& context);

// What the instruction between two consecutive traps did to the call stack.
enum class Transfer : uint8_t { kCall, kReturnOrIndirectJump, kOther };
Transfer TransferBetween(uintptr_t previous_pc, uintptr_t pc);

// The caller's frame, given the context at the first instruction of a callee.
unspool_frame CallerAtEntry(const ucontext_t& context);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_MACHINE_H_
