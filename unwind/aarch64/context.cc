#include "unwind/context.h"

#include <csignal>

namespace unspool::cpu {
namespace {

PcKind KindOfPc(uint64_t pc, uint64_t fault_address) {
  return pc == fault_address ? PcKind::kUnfetchable : PcKind::kInterrupted;
}

// swapcontext has a fiber resume at `mov x30, x1; ret`, and its CFI does not
// say so.
[[gnu::noinline]] bool IsParkedBySwapcontext(uint64_t pc) {
  uint32_t code[3];
  return CheckedReader().Read(pc, &code) && code[1] == 0xaa0103fe &&
         code[2] == 0xd65f03c0;
}

}  // namespace

void LoadContext(const ucontext_t& context, WalkFrame* frame) {
  const mcontext_t& machine = context.uc_mcontext;
  for (uint8_t number = 0; number < kSpRegister; ++number)
    frame->registers.Set(number, machine.regs[number]);
  frame->registers.Set(kSpRegister, machine.sp);
  frame->registers.Set(kPcRegister, machine.pc);
  frame->pc_kind = KindOfPc(machine.pc, machine.fault_address);
  if (machine.pc == machine.regs[kLinkRegister] && !IsInSignalFrame(context) &&
      IsParkedBySwapcontext(machine.pc))
    frame->registers.Set(kLinkRegister, machine.regs[1]);
}

// swapcontext saves a pc of its own, which is no return address.
bool LooksSavedByCall(const ucontext_t& context) {
  const uint64_t pc = context.uc_mcontext.pc;
  return pc == context.uc_mcontext.regs[kLinkRegister] &&
         !IsInSignalFrame(context) && !IsParkedBySwapcontext(pc);
}

// The kernel's setup_sigframe puts a frame record of the interrupted code after
// the context, unless very long vectors are in the way.
bool IsInSignalFrame(const ucontext_t& context) {
  const auto record = reinterpret_cast<uint64_t>(&context + 1);
  return (record % kMinPageSize != 0 || IsReadable(record)) &&
         record % 16 == 0 &&
         LoadWord(record) == context.uc_mcontext.regs[kFpRegister] &&
         LoadWord(record + 8) == context.uc_mcontext.regs[kLinkRegister] &&
         LoadWord(record + 8) != 0;
}

// struct rt_sigframe, in the kernel's arch/arm64/kernel/signal.c, is a siginfo
// and then a ucontext.
bool LoadSignalFrame(uint64_t sp, StackMemory& memory, WalkFrame* interrupted) {
  const uint64_t context = sp + sizeof(siginfo_t);
  uint64_t value = 0;
  for (uint8_t number = 0; number < kRegisterCount; ++number) {
    if (!memory.ReadWord(context + kRegistersInContext + 8 * number, &value))
      return false;
    interrupted->registers.Set(number, value);
  }
  if (!memory.ReadWord(
          context + offsetof(ucontext_t, uc_mcontext.fault_address), &value))
    return false;
  interrupted->pc_kind = KindOfPc(interrupted->registers.pc(), value);
  return true;
}

uint64_t ReturnAddressOfNewContext(const ucontext_t& context) {
  return context.uc_mcontext.regs[kLinkRegister];
}

}  // namespace unspool::cpu
