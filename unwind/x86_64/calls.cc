#include "unwind/x86_64/calls.h"

#include "cfi/x86_64/call_site.h"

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
