#include "unwind/context.h"

#include <cstddef>
#include <iterator>

namespace unspool::cpu {
namespace {

void LoadGeneralRegisters(const greg_t* values, WalkFrame* frame) {
#pragma GCC unroll 17
  for (uint8_t number = 0; number < kRegisterCount; ++number) {
    frame->registers.Set(number, values[kContextRegisters[number]]);
  }
  // X86_TRAP_PF and X86_PF_INSTR, from the kernel's asm/trapnr.h and
  // asm/trap_pf.h.
  constexpr greg_t kPageFault = 14;
  constexpr greg_t kInstructionFetch = 0x10;
  const bool unfetchable = values[REG_TRAPNO] == kPageFault &&
                           (values[REG_ERR] & kInstructionFetch) != 0 &&
                           values[REG_CR2] == values[REG_RIP];
  frame->pc_kind = unfetchable ? PcKind::kUnfetchable : PcKind::kInterrupted;
}

}  // namespace

void LoadContext(const ucontext_t& context, WalkFrame* frame) {
  LoadGeneralRegisters(context.uc_mcontext.gregs, frame);
}

// makecontext aligns sp as at a function's entry.
bool LooksSavedByCall(const ucontext_t& context) {
  return context.uc_mcontext.fpregs == &context.__fpregs_mem &&
         context.uc_mcontext.gregs[REG_RSP] % 16 == 0;
}

// The kernel puts the floating-point state after its ucontext and a siginfo,
// aligned. getcontext puts it 8 bytes nearer, and a copy points far away.
bool IsInSignalFrame(const ucontext_t& context) {
  // The sizes of the ucontext and the siginfo in struct rt_sigframe, in the
  // kernel's asm/sigframe.h.
  constexpr uint64_t kKernelFrameSize = 304 + 128;
  const uint64_t distance =
      reinterpret_cast<uint64_t>(context.uc_mcontext.fpregs) -
      reinterpret_cast<uint64_t>(&context);
  return AddressRange::Sized(kKernelFrameSize, 80).Contains(distance);
}

// The handler has returned, and so popped all of struct rt_sigframe that comes
// before its ucontext.
bool LoadSignalFrame(uint64_t sp, StackMemory& memory, WalkFrame* interrupted) {
  greg_t values[NGREG];
  for (size_t i = 0; i < std::size(values); ++i) {
    uint64_t value = 0;
    if (!memory.ReadWord(sp + offsetof(ucontext_t, uc_mcontext) + 8 * i,
                         &value)) {
      return false;
    }
    values[i] = static_cast<greg_t>(value);
  }
  LoadGeneralRegisters(values, interrupted);
  return true;
}

uint64_t ReturnAddressOfNewContext(const ucontext_t& context) {
  return LoadWord(context.uc_mcontext.gregs[REG_RSP]);
}

}  // namespace unspool::cpu
