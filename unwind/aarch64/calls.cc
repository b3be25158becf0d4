#include "unwind/calls.h"

#include "analysis/aarch64/instruction.h"

namespace unspool::cpu {

std::optional<uint64_t> CalleeBefore(ByteSource& code, uint64_t address) {
  const Instruction call(code, address - 4);
  if (!call.is_call()) return std::nullopt;
  return call.is_direct_call() ? address - 4 + call.distance() : 0;
}

bool IsSignalReturn(ByteSource& code, CodeAddress address) {
  // mov x8, #139; svc #0.
  const auto starts_at = [&](uint64_t start) {
    return Instruction(code, start).Is(0xd2801168) &&
           Instruction(code, start + 4).Is(0xd4000001);
  };
  return starts_at(address.pc) ||
         (!address.is_return_address() && starts_at(address.pc - 4));
}

// adr x1, here; str x1, [x0, #0x98]; ret. Then mov x0, #0; bl _exit.
bool IsBoostFiberExit(ByteSource& code, uint64_t address) {
  return Instruction(code, address - 12).Is(0x10000061) &&
         Instruction(code, address - 4).is_return() &&
         Instruction(code, address).Is(0xd2800000) &&
         Instruction(code, address + 4).is_direct_call();
}

// From musl's src/thread/aarch64/clone.s: mov x8, #SYS_exit; svc #0.
bool IsThreadExit(ByteSource& code, uint64_t address) {
  return Instruction(code, address).Is(0xd2800ba8) &&
         Instruction(code, address + 4).Is(0xd4000001);
}

// On AArch64, the CFI of clone also covers the code after the system call.
bool IsNewThread(ByteSource& /*code*/, const cfi::Registers& /*registers*/) {
  return false;
}

// __startcontext, in sysdeps/unix/sysv/linux/aarch64/setcontext.S, is
// mov x0, x19; cbnz x0, __setcontext; b exit.
bool IsContextExit(ByteSource& code, uint64_t address) {
  constexpr uint32_t kBtiC = 0xd503245f;
  constexpr uint32_t kNop = 0xd503201f;
  if (const Instruction first(code, address); first.Is(kBtiC) || first.Is(kNop))
    address += 4;
  uint32_t words[3];
  return code.Read(address, &words) && words[0] == 0xaa1303e0 &&
         (words[1] & 0xff00001f) == 0xb5000000 && words[2] >> 26 == 5;
}

// The analysis for AArch64 cannot start from a function's entry, so a prologue
// would be of no use.
uint64_t PreviousPrologue(ByteSource& /*code*/, uint64_t /*address*/,
                          uint64_t /*lowest*/) {
  return 0;
}

bool IsUntouchedLeaf(ByteSource& code, uint64_t entry, uint64_t pc) {
  for (uint64_t address = entry; address < pc; address += 4) {
    const Instruction instruction(code, address);
    if (instruction.sp_change() != 0 || instruction.is_call() ||
        instruction.MayWrite(kLinkRegister))
      return false;
  }
  return true;
}

bool UndoCall(const cfi::Registers& callee, StackMemory& /*memory*/,
              cfi::Registers* caller) {
  if (!callee.Has(kLinkRegister)) return false;
  // A return leaves its target in x30.
  const uint64_t return_address = StripPointer(callee.Get(kLinkRegister));
  if (return_address == StripPointer(callee.pc())) return false;
  *caller = callee;
  caller->Set(kPcRegister, return_address);
  caller->Forget(kLinkRegister);
  return true;
}

}  // namespace unspool::cpu
