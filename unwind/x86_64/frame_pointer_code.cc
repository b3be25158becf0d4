#include "unwind/frame_pointer_code.h"

#include "analysis/x86_64/call_site.h"
#include "base/memory/byte_source.h"

namespace unspool::cpu {
namespace {

// mov rbp, rsp has two encodings.
bool SetsFramePointer(ByteSource& code, uint64_t address) {
  return HasBytesAt(code, address, {0x48, 0x89, 0xe5}) ||
         HasBytesAt(code, address, {0x48, 0x8b, 0xec});
}

// push rbp alone may be in a body, to keep it across a call.
bool IsPrologue(ByteSource& code, uint64_t address) {
  if (IsEndbr64(code, address)) address += 4;
  return HasBytesAt(code, address, {0x55}) &&
         SetsFramePointer(code, address + 1);
}

// ret, ret imm16 or rep ret.
bool IsReturn(ByteSource& code, uint64_t address) {
  return HasBytesAt(code, address, {0xc3}) ||
         HasBytesAt(code, address, {0xc2}) ||
         HasBytesAt(code, address, {0xf3, 0xc3});
}

// pop rbp or leave.
bool CanFollowFramePop(ByteSource& code, uint64_t address) {
  return HasBytesAt(code, address - 1, {0x5d}) ||
         HasBytesAt(code, address - 1, {0xc9});
}

}  // namespace

cfi::CompactRule RuleOfFrameRecord(MemoryReader /*code_memory*/,
                                   uint64_t /*address*/,
                                   AddressRange /*code*/) {
  return cfi::CompactRule::FrameRecord();
}

// A function with no record of its own would have its return address below the
// record, where the stack scan finds it first.
bool MayOwnFrameRecord(MemoryReader /*code_memory*/,
                       const cfi::Registers& /*registers*/,
                       uint64_t /*return_address*/, AddressRange /*code*/) {
  return true;
}

cfi::CompactRule RuleInFramePointerCode(MemoryReader code_memory,
                                        const cfi::Registers& registers,
                                        AddressRange /*code*/,
                                        StackMemory& memory) {
  using cfi::CompactRule;
  const uint64_t pc = registers.pc();
  ByteSource code(kAllAddresses, code_memory);
  if (uint8_t opcode = 0; !code.Read(pc, &opcode)) return CompactRule::None();
  if (IsPrologue(code, pc) || IsReturn(code, pc)) {
    return CompactRule::FromFrameSize(0, 0);
  }
  if (SetsFramePointer(code, pc)) return CompactRule::FromFrameSize(8, 0);

  // The byte before pc may also end a longer instruction, such as xor ecx, ecx.
  // After a real pop, the popped value still lies in the red zone. But an
  // earlier callee may have left it there too, so only analysis can decide that
  // case.
  uint64_t popped = 0;
  if (CanFollowFramePop(code, pc) && registers.Has(kRbp) &&
      memory.ReadWord(registers.sp() - 8, &popped) &&
      popped == registers.Get(kRbp)) {
    return CompactRule::None();
  }
  return CompactRule::FrameRecord();
}

}  // namespace unspool::cpu
