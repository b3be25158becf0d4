#include "tests/support/machine.h"

// The flags are changed inside a function with CFI of its own, because a push
// from inline assembly would falsify the compiler's.
asm(R"(
  .pushsection .text
  .globl CallWithStepping
  .type CallWithStepping, @function
CallWithStepping:
  .cfi_startproc
  mov %rdi, %rax
  mov %rsi, %rdi
  pushfq
  .cfi_adjust_cfa_offset 8
  pushfq
  .cfi_adjust_cfa_offset 8
  orl $0x100, (%rsp)
  popfq
  .cfi_adjust_cfa_offset -8
  nop
  call *%rax
  popfq
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc
  .size CallWithStepping, . - CallWithStepping
  .popsection
)");

namespace unspool::test {
namespace {

bool IsPrefix(uint8_t byte) {
  switch (byte) {
    case 0x2e:
    case 0x3e:  // notrack
    case 0x64:
    case 0x65:
    case 0x66:
    case 0x67:
    case 0xf2:  // bnd
    case 0xf3:
      return true;
    default:
      return (byte & 0xf0) == 0x40;  // REX
  }
}

}  // namespace

unspool_registers RegistersOf(const ucontext_t& context) {
  unspool_registers registers = {};
  registers.pc = context.uc_mcontext.gregs[REG_RIP];
  registers.sp = context.uc_mcontext.gregs[REG_RSP];
  registers.fp = context.uc_mcontext.gregs[REG_RBP];
  return registers;
}

void SetRegisters(ucontext_t& context, const unspool_registers& registers) {
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(registers.pc);
  context.uc_mcontext.gregs[REG_RSP] = static_cast<greg_t>(registers.sp);
  context.uc_mcontext.gregs[REG_RBP] = static_cast<greg_t>(registers.fp);
}

std::span<greg_t> RegisterWords(ucontext_t& context) {
  return context.uc_mcontext.gregs;
}

void StopStepping(ucontext_t& context) {
  constexpr greg_t kTrapFlag = 0x100;
  context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
}

Transfer TransferBetween(uintptr_t previous_pc, uintptr_t pc) {
  const auto* code = reinterpret_cast<const uint8_t*>(previous_pc);
  // No trap follows a system call, so the next instruction has run as well.
  if (code[0] == 0x0f && code[1] == 0x05 && pc != previous_pc + 2) code += 2;
  while (IsPrefix(*code)) ++code;
  if (*code == 0xe8) return Transfer::kCall;
  if (*code == 0xc2 || *code == 0xc3) return Transfer::kReturnOrIndirectJump;
  if (*code != 0xff) return Transfer::kOther;
  const int operation = (code[1] >> 3) & 7;
  if (operation == 2) return Transfer::kCall;
  return operation == 4 ? Transfer::kReturnOrIndirectJump : Transfer::kOther;
}

// AddressSanitizer may hold stale marks on a slot that the CPU has just pushed.
[[gnu::no_sanitize_address]] unspool_frame CallerAtEntry(
    const ucontext_t& context) {
  const uintptr_t sp = context.uc_mcontext.gregs[REG_RSP];
  unspool_frame caller = {};
  caller.pc = *reinterpret_cast<const uintptr_t*>(sp);
  caller.sp = sp + sizeof(uintptr_t);
  caller.is_return_address = 1;
  return caller;
}

}  // namespace unspool::test
