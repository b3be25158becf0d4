#include "unwind/calls.h"

#include "analysis/x86_64/call_site.h"

namespace unspool::cpu {

std::optional<uint64_t> CalleeBefore(ByteSource& code, uint64_t address) {
  const std::optional<Operand> call = CallBefore(code, address);
  if (!call) return std::nullopt;
  uint64_t callee = call->value;
  return call->is_fixed_memory() && !code.Read(call->value, &callee) ? 0
                                                                     : callee;
}

bool IsSignalReturn(ByteSource& code, CodeAddress address) {
  // mov rax, 15 or mov eax, 15; then syscall.
  const auto has_long_form_at = [&](uint64_t start) {
    return HasBytesAt(code, start, {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05});
  };
  const auto has_short_form_at = [&](uint64_t start) {
    return HasBytesAt(code, start, {0xb8, 15, 0, 0, 0, 0x0f, 0x05});
  };
  const uint64_t pc = address.pc;
  return has_long_form_at(pc) || has_short_form_at(pc) ||
         (!address.is_return_address() &&
          (has_long_form_at(pc - 7) || has_short_form_at(pc - 5)));
}

bool IsBoostFiberExit(ByteSource& code, uint64_t address) {
  // push rbp; jmp rbx. Then xor rdi, rdi; call _exit.
  return HasBytesAt(code, address - 3, {0x55, 0xff, 0xe3}) &&
         HasBytesAt(code, address + (IsEndbr64(code, address) ? 4 : 0),
                    {0x48, 0x31, 0xff, 0xe8});
}

// From musl's src/thread/x86_64/clone.s.
bool IsThreadExit(ByteSource& code, uint64_t address) {
  // mov edi, eax; xor eax, eax; mov al, SYS_exit; syscall.
  return HasBytesAt(code, address,
                    {0x89, 0xc7, 0x31, 0xc0, 0xb0, 0x3c, 0x0f, 0x05});
}

// From clone.S and clone3.S, whose CFI ends before the system call.
bool IsNewThread(ByteSource& code, const cfi::Registers& registers) {
  if (!registers.Has(kRax) || registers.Get(kRax) != 0) return false;
  // syscall; test rax, rax; jl error; jz start; ret.
  for (const uint64_t offset : {2, 5, 7}) {
    const uint64_t start = registers.pc() - offset;
    if (HasBytesAt(code, start, {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c}) &&
        HasBytesAt(code, start + 7, {0x74, 0x01, 0xc3}))
      return true;
  }
  return false;
}

// From sysdeps/unix/sysv/linux/x86_64/__start_context.S.
bool IsContextExit(ByteSource& code, uint64_t address) {
  if (IsEndbr64(code, address)) address += 4;
  // mov rsp, rbx; mov rdi, [rsp]; test rdi, rdi.
  return HasBytesAt(
      code, address,
      {0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff});
}

uint64_t PreviousPrologue(ByteSource& code, uint64_t address, uint64_t lowest) {
  constexpr uint64_t kFunctionAlignment = 16;
  while (address > lowest) {
    address = AlignDown(address - 1, kFunctionAlignment);
    uint8_t bytes[3] = {};
    if (!code.Read(address, &bytes)) break;
    const bool pushes_callee_saved =
        bytes[0] == 0x53 || bytes[0] == 0x55 ||
        (bytes[0] == 0x41 && bytes[1] >= 0x54 && bytes[1] <= 0x57);
    // sub rsp, or the push rax that stands for sub rsp, 8.
    const bool lowers_sp =
        (bytes[0] == 0x48 && (bytes[1] | 2) == 0x83 && bytes[2] == 0xec) ||
        bytes[0] == 0x50;
    if (pushes_callee_saved || lowers_sp || IsEndbr64(code, address)) {
      return address;
    }
  }
  return 0;
}

bool IsUntouchedLeaf(ByteSource& /*code*/, uint64_t /*entry*/,
                     uint64_t /*pc*/) {
  return false;
}

bool UndoCall(const cfi::Registers& callee, StackMemory& memory,
              cfi::Registers* caller) {
  // A return leaves its target just below sp. A zero there proves nothing.
  uint64_t word = 0;
  if (callee.pc() != 0 && memory.ReadWord(callee.sp() - 8, &word) &&
      word == callee.pc()) {
    return false;
  }
  if (!memory.ReadWord(callee.sp(), &word)) return false;
  *caller = callee;
  caller->Set(kRip, word);
  caller->Set(kRsp, callee.sp() + 8);
  return true;
}

}  // namespace unspool::cpu
