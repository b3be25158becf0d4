#include "unwind/x86_64/frame_pointer_code.h"

#include <initializer_list>

#include "base/byte_source.h"
#include "base/checked_memory.h"

namespace unspool::cpu {
namespace {

class CodeMatcher {
 public:
  bool IsReadable(uint64_t address) {
    uint8_t byte = 0;
    return code_.Read(address, &byte);
  }

  bool Matches(uint64_t address, std::initializer_list<uint8_t> expected) {
    for (const uint8_t expected_byte : expected) {
      uint8_t byte = 0;
      if (!code_.Read(address++, &byte) || byte != expected_byte) return false;
    }
    return true;
  }

  // mov rbp, rsp has two encodings.
  bool SetsFramePointer(uint64_t address) {
    return Matches(address, {0x48, 0x89, 0xe5}) ||
           Matches(address, {0x48, 0x8b, 0xec});
  }

  // push rbp alone may be in a body, to keep it across a call.
  bool IsPrologue(uint64_t address) {
    if (Matches(address, {0xf3, 0x0f, 0x1e, 0xfa})) address += 4;  // endbr64
    return Matches(address, {0x55}) && SetsFramePointer(address + 1);
  }

  // ret, ret imm16 or rep ret.
  bool IsReturn(uint64_t address) {
    return Matches(address, {0xc3}) || Matches(address, {0xc2}) ||
           Matches(address, {0xf3, 0xc3});
  }

  // pop rbp or leave.
  bool CanFollowFramePop(uint64_t address) {
    return Matches(address - 1, {0x5d}) || Matches(address - 1, {0xc9});
  }

 private:
  ByteSource code_{kAllAddresses, CheckedCopier()};
};

}  // namespace

cfi::CompactRule RuleInFramePointerCode(const cfi::Registers& registers,
                                        StackMemory& memory) {
  using cfi::CompactRule;
  const uint64_t pc = registers.pc();
  CodeMatcher code;
  if (!code.IsReadable(pc)) return CompactRule::None();
  if (code.IsPrologue(pc) || code.IsReturn(pc)) {
    return CompactRule::FromFrameSize(0, 0);
  }
  if (code.SetsFramePointer(pc)) return CompactRule::FromFrameSize(8, 0);

  // The byte before pc may also end a longer instruction, such as xor ecx, ecx.
  // After a real pop, the popped value still lies in the red zone.
  uint64_t popped = 0;
  if (code.CanFollowFramePop(pc) && registers.Has(kRbp) &&
      memory.ReadWord(registers.sp() - 8, &popped) &&
      popped == registers.Get(kRbp)) {
    return CompactRule::FromFrameSize(0, 0);
  }
  return CompactRule::FrameRecord();
}

}  // namespace unspool::cpu
